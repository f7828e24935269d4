#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/model/model.h"
#include "core/plan/data_settings.h"
#include "core/plan/goal.h"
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

// What a layer's activations get in place of the target's own.
enum class Fallback {
  ToBlocks,  // these two, where rounding them on one scale would do too much harm
  ToFloat,
  ForSpeed,  // float too, where integer kernels would be slower
};

// More precision than the defaults, for one of the few layers that cause most of the error or that gain no
// speed.
struct Safeguard {
  std::optional<Format> format;
  std::optional<Fallback> activations;

  Scheme appliedTo(Scheme scheme) const;

  bool operator==(const Safeguard&) const = default;
};

// What each layer gets: a small value, which undo, saving, search and the command line all pass.
struct Plan {
  std::string target = "portable";
  Scheme defaults;
  int64_t minElements = 128;  // a smaller layer stays float unless `layers` names it
  bool protects = true;   // a layer that `layers` does not name gets the precision that its role calls for
  bool fallsBack = true;  // the target's own type of activations gives way where it harms or slows the model
  bool widens = true;     // and its own weight format likewise
  std::map<LayerId, Scheme> layers;
  // Allotted by the error budget, as those two allow, and anew whenever there are none. `layers` overrules
  // them.
  std::map<LayerId, Safeguard> safeguards;
  std::set<LayerId> pinned;  // a search leaves these as they are
  // Operators without weights follow their neighbours unless they are named here.
  std::map<std::string, Activations> nodes;
  DataSettings data;
  bool plainDequantize = false;  // every weight whose type has a DequantizeLinear lies behind one
  Precision precision = Precision::Float32;
  // Under float16, these overrule the float32 islands that are found. The key is a node's name or a glob.
  std::map<std::string, Precision> nodePrecisions;
  Judging judging;
  Goal goal;
  std::vector<KeptPlan> kept;

  // What is asked for. Float, with float activations, for a layer that cannot be quantized.
  Scheme schemeOf(const Layer& layer) const;
  const Safeguard* safeguardOf(const Layer& layer) const;  // null unless one is in force

  bool operator==(const Plan&) const = default;
};

bool asksForGptq(const Plan& plan);  // for any layer, by name or as `auto`
bool writesRuntimeOperators(const Plan& plan);

Plan planForTarget(std::string_view target);  // throws InputError

std::string nameOf(Fallback fallback);
Fallback parseFallback(std::string_view text);  // throws InputError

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
