#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/search/cross_validation.h"
#include "core/search/knapsack.h"

namespace quantscope {

// The layers that a search may change.
std::vector<size_t> freeLayers(const Model& model, const Plan& plan);

// The formats that a search offers within a target's limits, narrowest first.
std::vector<Format> searchFormats(const Target& target);

// The schemes on offer for each free layer, and what is known of the noise that each adds to the model's
// output. That is taken to be the layer's own error, which encoding gives, times a gain, which only
// running the model gives. Both start as guesses, and are worked out for the offers that get chosen.
class SearchSpace {
 public:
  enum class Price {
    Bytes,
    FloatWork,  // mainly the multiplications that are not on integer kernels
    Time,       // mainly what each layer takes in the runtime
  };
  using Noise = std::function<double(const Quality&)>;

  // Without `steering`, the model is not run, and every layer's relative weight error counts the same.
  SearchSpace(const Workspace& workspace, Plan plan, Price price, const CrossValidation& validation,
              Noise steering, const Progress& progress);

  Price price() const { return price_; }
  Knapsack knapsack() const;
  Plan planOf(const Choice& choice) const;
  int64_t bytesOf(const Choice& choice) const;  // of the free layers

  // Applies `choose` until it picks only offers that have been encoded.
  Choice settle(const std::function<Choice(const Knapsack&)>& choose, const Progress& progress);

  // Runs the model with each of the chosen offers alone, unless that is known or too slight to matter.
  // In a deep model, only the noisiest few run.
  void probe(const Choice& choice, const Progress& progress);

 private:
  struct Option {
    Scheme scheme;
    double bytes = 0;
    double work = 0;
    std::optional<double> ownNoise;
    std::optional<double> outputNoise;
    bool apportioned = false;  // that is only its share of what was measured for several
  };
  struct Slot {
    size_t layer;
    std::vector<Option> options;
    size_t anchor = 0;  // the option that guesses start from
    double signal = 1;
    bool reached = true;  // by the samples
  };

  using Pick = std::pair<Slot*, Option*>;

  bool isDeep() const;
  void measureAnchors(const Progress& progress);
  void apportion(std::span<const Pick> picks, const Progress& progress);
  Slot makeSlot(size_t layer, const PreparedLayer& prepared, bool gptq) const;
  std::vector<Activations> activationsFor(const Scheme& own, const PreparedLayer& prepared) const;
  void countWork(const Workspace& workspace, const PreparedModel& prepared, const Progress& progress);
  void timeWork(const Workspace& workspace, const Progress& progress);
  void weighWork();
  void guessUnreached(const Progress& progress);
  void chooseRounding(const Progress& progress);
  bool encode(const Choice& choice, const Progress& progress);
  double measureTogether(std::span<const std::pair<size_t, Scheme>> layers, const Progress& progress) const;
  double measureAlone(const Slot& slot, const Scheme& scheme, const Progress& progress) const;
  static double ownNoiseOf(const Slot& slot, const Option& option);
  static double noiseOf(const Slot& slot, const Option& option);

  const Model& model_;
  Plan plan_;
  Price price_;
  bool hasRealSamples_;
  const CrossValidation& validation_;
  Noise steering_;
  std::vector<Slot> slots_;
};

}  // namespace quantscope
