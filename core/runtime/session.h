#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/data/samples.h"

namespace quantscope {

// All but Default run on the CPU, whichever provider is chosen, so that no export depends on a device.
enum class Optimization {
  Off,
  Exact,     // only folds constants, and so rounds as Off does
  Faithful,  // everything but the fusions that change results
  Default,   // what a user of the file gets, on the chosen provider
};

// How a graph's nodes are shared between a provider and those that stand in for it.
struct Partition {
  int taken = 0;
  int parts = 0;                    // that the taken nodes were compiled into; 0 if they are not compiled
  std::map<std::string, int> left;  // by operator
};

using Tensors = std::vector<Tensor>;

enum class Threads {
  Calling,  // alone, so results do not depend on the thread count; run samples side by side to use more cores
  Shared,   // all cores work on one sample, and may add up in another order
};

// A model loaded into the current Runtime. Failures throw Error.
class Session {
 public:
  // All of this process's so far, by which tests hold a job to its cost.
  struct Counts {
    int64_t loads = 0;
    int64_t runs = 0;
  };
  static Counts counts();

  // With its random draws fixed. Optimizing a large graph may take minutes; `progress` can stop that.
  Session(const Network& network, Optimization optimization, const Progress& progress = {},
          Threads threads = Threads::Calling);
  // At the defaults. When it ends, it writes its kernels' times to a file whose path starts with `profile`.
  Session(const Network& network, const std::filesystem::path& profile, const Progress& progress);
  // `isQuantized` says that the file has Q/DQ pairs, which a provider may need to know.
  Session(const std::filesystem::path& file, Optimization optimization, const Progress& progress = {},
          bool isQuantized = false);
  Session(Session&&) noexcept;
  ~Session();

  // The graph's outputs, in order; see adopt() for those that are no tensors. Entries of the
  // feed that the graph does not take are ignored. Each `sample` has its own draws. Safe from any thread.
  Tensors run(const Feed& feed, const Progress& progress = {}, int64_t sample = 0) const;

  Partition partition() const;  // empty on the CPU

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Writes the graph that the CPU provider makes of a file at its defaults, with a data file beside it.
void writeOptimized(const std::filesystem::path& file, const std::filesystem::path& optimized);

// Products with a weight, as ONNX Runtime's CPU provider runs the file after its default optimizations.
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
