#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/data/samples.h"

namespace quantscope {

enum class Optimization {
  Off,
  Exact,     // only folds constants, and so rounds as Off does
  Faithful,  // everything but the fusions that change results
  Default,   // what a user of the file gets
};

// A model loaded into ONNX Runtime. It computes on the calling thread alone, so results do not depend
// on the thread count; run samples side by side to use more cores. Failures throw Error.
class Session {
 public:
  Session(const Network& network, Optimization optimization);
  Session(const std::filesystem::path& file, Optimization optimization);
  Session(Session&&) noexcept;
  ~Session();

  // The graph's outputs, in order; one that is no numeric tensor is an empty Tensor. Entries of the
  // feed that the graph does not take are ignored. Safe from any thread.
  std::vector<Tensor> run(const Feed& feed, const Progress& progress = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Products with a weight, as ONNX Runtime runs the file after its default optimizations.
struct KernelCensus {
  int integer = 0;  // 8-bit activations and weights
  int packed = 0;   // low-bit weights that the kernel unpacks itself (MatMulNBits)
  int floating = 0;
};
KernelCensus countKernels(const std::filesystem::path& file);

// Why networks that hold this many bytes of tensors cannot be run here, with the memory that they
// would need; empty if they can.
std::string memoryShortfall(int64_t tensorBytes);

}  // namespace quantscope
