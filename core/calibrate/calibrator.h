#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "core/calibrate/gains.h"
#include "core/calibrate/hessian.h"
#include "core/prepare/preparer.h"
#include "core/stats/distribution.h"

namespace quantscope {

struct Observed {
  Distribution distribution;
  std::optional<int> trailingAxes;  // after the axis whose channels are told apart, if one is
  Shape shape;                      // in the last sample
  Fingerprint identity = 0;

  // Whether it held values, and neither masks nor infinities.
  bool isSignal() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(distribution, trailingAxes, shape, identity);
  }
};

// What the tensors around the layers held, in the folded float model.
struct Calibration {
  std::unordered_map<std::string, Observed> values;
  std::string notRun;  // why there are none

  template <class Archive>
  void serialize(Archive& archive) {
    archive(values);
  }
};

// Runs the samples through the float model, once, whatever methods and widths are tried afterwards. The
// Runner keeps that pass's outputs as references. Safe from any thread.
class Calibrator {
 public:
  Calibrator(const Preparer& preparer, std::shared_ptr<const Samples> samples);

  const Samples& samples() const { return *samples_; }

  std::shared_ptr<const Calibration> calibration(const Progress& progress) const;

  // The same for every float32 value, which only some plans need: those for a compiler, and those that name
  // nodes.
  std::shared_ptr<const Calibration> wholeCalibration(const PreparedModel& model,
                                                      const Progress& progress) const;

  // Observed::distribution's range, remembered.
  Interval range(const Observed& observed, const RangeMethod& method, int levels, bool symmetric) const;

  // For a dense layer of a folded model that can be run, without the held-out samples. Neighbouring layers
  // are gathered in the same pass, as many as fit the memory budget, so ask in graph order.
  std::shared_ptr<const Hessian> hessian(const PreparedModel& model, size_t layer, Hessian::Blocks blocks,
                                         const Guidance& guidance, const Progress& progress) const;

  // Those that a sequential fit has gathered wait on disk, for drafts.
  void keepHessian(Fingerprint key, const Hessian& hessian) const;
  std::optional<Hessian> keptHessian(Fingerprint key) const;

 private:
  using HessiansByLayer = std::unordered_map<size_t, std::shared_ptr<Hessian>>;

  Calibration observe(const PreparedModel* whole, const Progress& progress) const;
  void observeSamples(Calibration& result, const PreparedModel& model, bool keepsOutputs,
                      const Progress& progress) const;
  HessiansByLayer recallOrGather(const PreparedModel& model, const std::vector<size_t>& layers,
                                 Hessian::Blocks blocks, const Guidance& guidance,
                                 const Progress& progress) const;
  HessiansByLayer gatherHessians(const PreparedModel& model, const std::vector<size_t>& layers,
                                 Hessian::Blocks blocks, const Gains& gains, const Progress& progress) const;

  const Preparer& preparer_;
  std::shared_ptr<const Samples> samples_;
  mutable Cache<Calibration> calibration_;
  mutable Cache<Interval> ranges_;
  mutable Cache<HessiansByLayer> hessians_;
  mutable Cache<Tensor> keptHessians_;  // serialized, where the disk cache is off
};

}  // namespace quantscope
