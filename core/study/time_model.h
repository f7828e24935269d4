#pragma once

#include <span>
#include <vector>

#include "core/calibrate/calibrator.h"
#include "core/quantize/encoding.h"
#include "core/study/setting.h"

namespace quantscope {

// How long a plan takes for a mean sample, or for one token of a decoder, by its backend's cost model.
class TimeModel {
 public:
  // A tensor that is converted unless all that make and read it compute on integers, or none does.
  struct Conversion {
    std::vector<size_t> layers;  // an operator without weights counts as the layer before it
    bool meetsFloat = false;     // some operator at it computes in float in any plan
    double time = 0;
  };

  TimeModel() = default;
  // With the sizes of the tensors that the gradients passed.
  TimeModel(const CostModel& costs, const Model& model, const PreparedModel& prepared, const Gains& gains);
  // `encoding` has calibrated activations wherever it can. Its calibration also knows the tensors that no
  // gradient reached.
  void addConversions(const Encoding& encoding, const Calibration& calibration, int64_t samples);

  const Workload& workOf(size_t layer) const { return work_[layer]; }
  std::span<const Conversion> conversions() const { return conversions_; }

  double timeOf(size_t layer, Kernel kernel) const;
  double timeAround(std::span<const size_t> layers,
                    const Settings& settings) const;  // the part that depends on them
  double timeOf(const Settings& settings) const;
  double ratioToFloat(const Settings& settings) const;

 private:
  const CostModel* costs_ = nullptr;
  std::vector<Workload> work_;
  double otherMultiplications_ = 0;
  double tokens_ = 1;  // of a decoder's mean sample
  std::vector<Conversion> conversions_;
  std::vector<std::vector<size_t>> conversionsAt_;  // by layer
};

}  // namespace quantscope
