#include "core/plan/plan_migration.h"

#include <algorithm>

#include "core/base/text.h"

namespace quantscope {
namespace {

using Kind = JsonValue::Kind;

constexpr std::array kTargetsThatKeptActivations{"mobile", "edge", "web", "openvino", "tensorrt"};

// Null if it is absent, or if `object` is none; the reader then says what is wrong.
JsonValue* memberOf(JsonValue& object, std::string_view key) {
  const auto found =
      std::ranges::find(object.children, key, [](const JsonValue& member) { return lowercase(member.key); });
  return found == object.children.end() ? nullptr : &*found;
}

JsonValue& addIfAbsent(JsonValue& object, const std::string& key, Kind kind, const std::string& text = {}) {
  JsonValue* member = memberOf(object, key);
  return member ? *member : object.children.emplace_back(JsonValue{kind, key, text, {}, object.line});
}

// Version 1 knew no preprocessor_config.json, so the images that it feeds do not follow one.
void ignorePreprocessor(JsonValue& root) {
  JsonValue* data = memberOf(root, "data");
  if (!data || (!memberOf(*data, "samples") && !memberOf(*data, "eval") && !memberOf(*data, "images")))
    return;
  addIfAbsent(addIfAbsent(*data, "images", Kind::Object), "ignore_preprocessor", Kind::Boolean, "true");
}

// Version 1 had neither switch. Version 2 saved all of `defaults`, and left out a switch that was off; where
// a person wrote only some defaults, that meant no such thing. Neither version widened any weights.
void spellOutSwitches(JsonValue& plan, int64_t version) {
  constexpr size_t kSavedDefaults = 9;
  const JsonValue* defaults = memberOf(plan, "defaults");
  if (defaults && (version == 1 || defaults->children.size() == kSavedDefaults)) {
    for (const char* key : {"protect", "relax"}) addIfAbsent(plan, key, Kind::Boolean, "false");
  }
  if (plan.kind == Kind::Object) addIfAbsent(plan, "widen", Kind::Boolean, "false");
  if (const JsonValue* target = memberOf(plan, "target");
      target && std::ranges::count(kTargetsThatKeptActivations, lowercase(target->text)) > 0)
    addIfAbsent(plan, "relax", Kind::Boolean).text = "false";
  for (const char* key : {"models", "kept"}) {
    JsonValue* entries = memberOf(plan, key);
    if (!entries) continue;
    for (JsonValue& entry : entries->children) spellOutSwitches(entry, version);
  }
}

}  // namespace

void migratePlan(JsonValue& root, int64_t version) {
  if (version < 2) ignorePreprocessor(root);
  if (version < 3) spellOutSwitches(root, version);
}

}  // namespace quantscope
