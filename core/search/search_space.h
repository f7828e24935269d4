#pragma once

#include <vector>

#include "core/search/knapsack.h"
#include "core/study/error_budget.h"

namespace quantscope {

// The layers that a search may change.
std::vector<size_t> freeLayers(const Model& model, const Plan& plan);

// The formats that a search offers within a target's limits, narrowest first.
std::vector<Format> searchFormats(const Target& target);

// The schemes on offer for each free layer, with their prices, and their noise by the error budget.
class SearchSpace {
 public:
  enum class Price {
    Bytes,
    FloatWork,  // mainly the multiplications that are not on integer kernels
    Time,       // mainly what each layer takes in the runtime
  };

  // With `fits`, layers are offered GPTQ even where the plan rounds them to nearest.
  SearchSpace(const Workspace& workspace, const ErrorBudget& budget, Plan plan, Price price, bool fits,
              const Progress& progress);

  Price price() const { return price_; }
  const Knapsack& knapsack() const { return knapsack_; }
  Plan planOf(const Choice& choice) const;
  size_t layerOf(size_t group) const { return slots_[group].layer; }
  const Scheme& schemeOf(size_t group, size_t item) const { return slots_[group].options[item].scheme; }

 private:
  struct Option {
    Scheme scheme;
    Kernel kernel;
    double bytes = 0;
    double work = 0;
    double noise = 0;
    double load = 0;  // the bytes that decoding it takes at load
  };
  struct Slot {
    size_t layer;
    std::vector<Option> options;
  };

  Slot makeSlot(size_t layer, bool fits) const;
  std::vector<Activations> activationsFor(const Scheme& own, const PreparedLayer& prepared) const;
  void timeWork(const Workspace& workspace, const Progress& progress);
  void weighWork();
  void weighLoad();

  const ErrorBudget& budget_;
  Plan plan_;
  Price price_;
  std::vector<Slot> slots_;
  Knapsack knapsack_;
};

}  // namespace quantscope
