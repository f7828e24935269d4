#pragma once

#include "core/study/activation_sites.h"
#include "core/study/time_model.h"
#include "core/study/weight_prices.h"
#include "core/study/workspace.h"

namespace quantscope {

struct BudgetOptions {
  Aim aim = Aim::Everything;
  std::optional<GainRequest::Depth> depth;       // by default a quick one, or GPTQ's for a plan that has it
  Activations activations = Activations::Float;  // priced too, though the plan does not have them
};

// What each weight and each activation, at each width, adds to the model's error. Roundings are taken to be
// small and independent, so their losses add up; the unit is MetricValue::loss(). Safe from any thread.
class ErrorBudget {
 public:
  // For plans like `basis`, which has one scheme for all layers.
  ErrorBudget(const Workspace& workspace, const Plan& basis, const BudgetOptions& options,
              const Progress& progress);

  const Model& model() const { return *model_; }
  const PreparedModel& prepared() const { return *prepared_; }
  const Gains& gains() const { return *gains_; }
  bool knowsTheModel() const {
    return metric_;
  }  // else it could not be run, and a loss is the weights' relative error
  bool isSynthetic() const { return synthetic_; }
  bool reaches(size_t layer) const { return layers_[layer].isReached; }
  std::span<const ActivationSite> sites() const { return sites_; }

  const TimeModel& time() const { return time_; }

  Settings settingsOf(const Plan& plan) const;
  Setting settingOf(size_t layer, const Scheme& asked, std::optional<Fallback> fallback = {}) const;

  // A layer that no sample reaches is taken to be as sensitive as the median one.
  double weightLoss(size_t layer, const Setting& setting) const;
  double activationLoss(size_t layer, const Setting& setting) const;   // if no other layer had any
  double activationShare(size_t layer, const Setting& setting) const;  // if its neighbours had the same

  // On the samples. The first is the part that depends on these layers.
  double lossAround(std::span<const size_t> layers, const Settings& settings) const;
  double lossOf(const Settings& settings) const;
  double lossOf(const Plan& plan) const { return lossOf(settingsOf(plan)); }
  MetricValue valueOf(double loss) const;

  double bytesOf(size_t layer, const Setting& setting) const;  // in the file, roughly
  double bytesOf(const Settings& settings) const;

 private:
  struct PricedLayer {
    std::unique_ptr<WeightPrices> prices;  // null if it is no weight
    double scale = 1;                      // of those prices
    bool isReached = false;
    Activations calibrated = Activations::Float;  // what it gets where it is asked for a calibrated type
    std::vector<size_t> sites;
  };

  void priceWeights(const Encoding* quantized, const Progress& progress);
  void measureUnknown(const Workspace& workspace, const Plan& basis, Aim aim, const Progress& progress);
  void assumeUnreached();
  static double lossAt(const ActivationSite& site, const Setting& setting);

  std::shared_ptr<const Model> model_;
  Plan basis_;
  const Target& target_;
  std::set<size_t> bearRounding_;  // as in FitContext
  bool synthetic_;
  const Metric* metric_ = nullptr;
  std::shared_ptr<const PreparedModel> prepared_;
  std::shared_ptr<const Gains> gains_;
  std::vector<PricedLayer> layers_;
  std::vector<ActivationSite> sites_;
  TimeModel time_;
};

// For the plan, and for all that differ from it in single layers. Cached.
std::shared_ptr<const ErrorBudget> errorBudgetOf(const Workspace& workspace, const Plan& plan,
                                                 const Progress& progress, BudgetOptions options = {});

}  // namespace quantscope
