#pragma once

#include <mutex>

#include "core/calibrate/calibrator.h"
#include "core/gradient/backward_graph.h"
#include "core/plan/judging.h"
#include "core/prepare/references.h"
#include "core/score/directions.h"

namespace quantscope {

// A change to an activation, such as rounding it.
struct Perturbation {
  GradientTap tap;  // the activation comes beside its gradient
  Fingerprint identity = 0;
  std::optional<int> trailingAxes;  // the errors of different channels are taken to be independent
  std::function<Tensor(const Tensor&)> apply;
};

struct GainRequest {
  enum class Depth {
    Quick,     // on the few samples that take about half a second forward
    Thorough,  // on up to 256
    Gptq,      // the same without the held-out ones, and with the pivots and the gains of rows
  };

  Judging judging;
  Aim aim = Aim::Everything;
  Depth depth = Depth::Quick;
  std::vector<Perturbation> perturbations;
  bool correctsBiases = false;  // the mean error of a layer with a bias then does not count
};

// Sends one random direction of each calibration sample back through the folded float model, and gathers the
// gains of all layers from that one pass. Cached, on disk too. Safe from any thread.
class GainMeter {
 public:
  GainMeter(const Model& model, const Preparer& preparer, const References& references,
            const Calibrator& calibrator)
      : model_(model), preparer_(preparer), references_(references), calibrator_(calibrator) {}

  // The model must be able to run.
  std::shared_ptr<const Gains> measure(const GainRequest& request, const Progress& progress) const;
  Guidance guidance(const Judging& judging, const Progress& progress) const;  // `progress` must outlive it

  std::shared_ptr<const Objective> objectiveOf(const Judging& judging, const Progress& progress) const;

 private:
  Gains gather(const GainRequest& request, const Progress& progress) const;
  Gains gather(const GainRequest& request, bool spellsOut, const Progress& progress) const;

  const Model& model_;
  const Preparer& preparer_;
  const References& references_;
  const Calibrator& calibrator_;
  mutable std::timed_mutex passing_;
  mutable Cache<Gains> gains_;
};

}  // namespace quantscope
