#pragma once

#include <optional>

#include "core/score/correspondence.h"
#include "core/study/trial.h"

namespace quantscope {

// What is held against the float model: a plan or, in its place, a quantized file from any tool.
struct Variant {
  Plan plan;  // says how it is judged, in either case
  std::shared_ptr<const Model> file;
};

// A variant that is ready to run on the evaluation samples. Throws InputError if it or the float model
// cannot.
class VariantRunner {
 public:
  VariantRunner(const Workspace& workspace, const Variant& variant, const Progress& progress);

  const PreparedModel& floatModel() const { return *prepared_; }  // whose values have the same names
  const Network& network() const { return *network_; }
  const Samples& samples() const { return *samples_; }  // as it takes them

  // For each of the samples, the outputs as the float model orders them.
  void run(std::span<const int64_t> picks,
           const std::function<void(size_t pick, std::vector<Tensor>)>& onOutputs,
           const Progress& progress) const;

 private:
  std::shared_ptr<const PreparedModel> prepared_;
  std::shared_ptr<const Network> network_;
  std::optional<Correspondence> correspondence_;
  std::shared_ptr<const Samples> samples_;
  std::optional<Pipeline> pipeline_;
};

}  // namespace quantscope
