#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/model/model.h"
#include "core/plan/data_settings.h"
#include "core/plan/judging.h"
#include "core/plan/scheme.h"

namespace quantscope {

struct Plan;

// An earlier plan that the user has named, to compare with or go back to. It has no samples, and keeps none
// itself.
struct KeptPlan {
  std::string name;
  std::shared_ptr<const Plan> plan;

  bool operator==(const KeptPlan& other) const;
};

// What each layer gets: a small value, which undo, saving, search and the command line all pass.
struct Plan {
  std::string target = "portable";
  Scheme defaults;
  int64_t minElements = 128;  // a smaller layer stays float unless `layers` names it
  bool protects = true;   // a layer that `layers` does not name gets the precision that its role calls for
  bool fallsBack = true;  // the target's own type of activations gives way where it does too much harm
  std::map<LayerId, Scheme> layers;
  std::set<LayerId> pinned;  // a search leaves these as they are
  // Operators without weights follow their neighbours unless they are named here.
  std::map<std::string, Activations> nodes;
  DataSettings data;
  bool plainDequantize = false;  // every weight whose type has a DequantizeLinear lies behind one
  Judging judging;
  std::vector<KeptPlan> kept;

  // What is asked for. Float, with float activations, for a layer that cannot be quantized.
  Scheme schemeOf(const Layer& layer) const;

  bool operator==(const Plan&) const = default;
};

Plan planForTarget(std::string_view target);  // throws InputError

// The spellings of `plainDequantize`: "auto" and "dequantize".
std::string nameOfWeightForm(bool plainDequantize);
bool parseWeightForm(std::string_view text);  // throws InputError

// Indices of the quantizable layers whose name is, or matches, the glob. Throws InputError for none.
std::vector<size_t> matchLayers(const Model& model, std::string_view glob);

// Throws InputError that names the plan's layers and nodes which the model lacks or cannot quantize.
void checkPlanFits(const Plan& plan, const Model& model);

// Without the entries for layers and nodes that the model lacks or cannot quantize.
Plan withoutMissingEntries(Plan plan, const Model& model);

}  // namespace quantscope
