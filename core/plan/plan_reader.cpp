#include <fmt/format.h>
#include <fmt/ranges.h>

#include <QFile>
#include <cmath>
#include <functional>

#include "core/base/error.h"
#include "core/base/json.h"
#include "core/base/parse.h"
#include "core/base/text.h"
#include "core/plan/folder_plan.h"
#include "core/plan/plan_migration.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;
using Kind = JsonValue::Kind;
using Value = const JsonValue&;

constexpr qint64 kLargestPlanBytes = qint64{64} << 20;

[[noreturn]] void refuse(Value value, std::string_view problem) {
  const std::string key = value.key.empty() ? "" : fmt::format(", \"{}\"", value.key);
  throw InputError(fmt::format("Line {}{}: {}", value.line, key, problem));
}

const JsonValue* expect(Value value, Kind kind, std::string_view wanted) {
  if (value.kind != kind) refuse(value, fmt::format("This must be {}.", wanted));
  return &value;
}

const std::vector<JsonValue>& itemsOf(Value value) {
  return expect(value, Kind::List, "a list in [ ]")->children;
}

// Text that is not UTF-8 is written as {"hex": "ff00"}.
std::string textOf(Value value) {
  if (value.kind == Kind::Object && value.children.size() == 1 && lowercase(value.children[0].key) == "hex") {
    const QByteArray digits = QByteArray::fromStdString(lowercase(value.children[0].text));
    const QByteArray bytes = QByteArray::fromHex(digits);
    if (bytes.toHex() != digits) refuse(value, "This must be two hexadecimal digits for each byte.");
    return bytes.toStdString();
  }
  return expect(value, Kind::Text, "text in double quotes")->text;
}

bool flagOf(Value value) {
  return expect(value, Kind::Boolean, "true or false")->text == "true";
}

int64_t countOf(Value value) {
  const auto count = parseNumber<int64_t>(expect(value, Kind::Number, "a whole number")->text);
  if (!count || *count < 0) refuse(value, "This must be a whole number, 0 or more.");
  return *count;
}

// What `parse` makes of a text or a bare number, with the place added to its refusal.
template <class Parse>
auto parsed(Value value, const Parse& parse) {
  const std::string text = value.kind == Kind::Number ? value.text : textOf(value);
  try {
    return parse(text);
  } catch (const InputError& error) {
    refuse(value, error.what());
  }
}

struct Key {
  std::string_view name;
  std::function<void(Value)> read;
};

const JsonValue* findMember(Value object, std::string_view key) {
  const auto& members = expect(object, Kind::Object, "an object in { }")->children;
  const auto found = std::ranges::find(members, key, [](Value member) { return lowercase(member.key); });
  return found == members.end() ? nullptr : &*found;
}

void require(Value object, std::string_view key) {
  if (!findMember(object, key)) refuse(object, fmt::format("This entry needs a \"{}\".", key));
}

// Reads the members in the order of `keys`, so that a later one may depend on an earlier one.
void readObject(Value object, const std::vector<Key>& keys) {
  std::vector<const JsonValue*> members(keys.size());
  for (Value member : expect(object, Kind::Object, "an object in { }")->children) {
    const auto key = std::ranges::find(keys, lowercase(member.key), &Key::name);
    if (key == keys.end()) {
      std::vector<std::string_view> names;
      std::ranges::transform(keys, std::back_inserter(names), &Key::name);
      refuse(member, fmt::format("This key is unknown. The keys here are {}.", fmt::join(names, ", ")));
    }
    if (const JsonValue* earlier = std::exchange(members[key - keys.begin()], &member)) {
      refuse(member, fmt::format("This key is also on line {}. Keep one of the two.", earlier->line));
    }
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (members[i]) keys[i].read(*members[i]);
  }
}

[[noreturn]] void refuseRepeat(Value entry, std::string_view name) {
  refuse(entry, fmt::format("\"{}\" has an earlier entry. Keep one of the two.", name));
}

std::optional<RangeMethod> parseOptionalRange(std::string_view text) {
  if (lowercase(trimmed(text)) == "auto") return std::nullopt;
  return parseRangeMethod(text);
}

std::vector<Key> schemeKeys(Scheme& scheme) {
  return {{"format", [&](Value v) { scheme.format = parsed(v, parseFormat); }},
          {"symmetry", [&](Value v) { scheme.symmetry = parsed(v, parseSymmetry); }},
          {"granularity", [&](Value v) { scheme.granularity = parsed(v, parseGranularity); }},
          {"range", [&](Value v) { scheme.range = parsed(v, parseOptionalRange); }},
          {"rounding", [&](Value v) { scheme.rounding = parsed(v, parseRounding); }},
          {"reduce_range", [&](Value v) { scheme.reducedRange = flagOf(v); }},
          {"scale_group", [&](Value v) { scheme.scaleGroup = textOf(v); }},
          {"activations", [&](Value v) { scheme.activations = parsed(v, parseActivations); }},
          {"activation_range", [&](Value v) { scheme.activationRange = parsed(v, parseOptionalRange); }}};
}

void readLayers(Value list, Plan& plan) {
  std::set<LayerId> seen;
  for (Value entry : itemsOf(list)) {
    LayerId id;
    bool pinned = false;
    Scheme scheme = plan.defaults;
    std::vector<Key> keys = schemeKeys(scheme);
    const bool hasSetting =
        std::ranges::any_of(keys, [&](const Key& key) { return findMember(entry, key.name); });
    keys.insert(keys.begin(), {{"name", [&](Value v) { id.name = textOf(v); }},
                               {"graph", [&](Value v) { id.graph = textOf(v); }},
                               {"pinned", [&](Value v) { pinned = flagOf(v); }}});
    readObject(entry, keys);
    require(entry, "name");
    if (!seen.insert(id).second) refuseRepeat(entry, id.name);
    if (pinned) plan.pinned.insert(id);
    if (hasSetting || !pinned) plan.layers.emplace(id, scheme);
  }
}

void readSafeguards(Value list, Plan& plan) {
  plan.safeguards.clear();
  for (Value entry : itemsOf(list)) {
    LayerId id;
    Safeguard safeguard;
    readObject(entry, {{"name", [&](Value v) { id.name = textOf(v); }},
                       {"graph", [&](Value v) { id.graph = textOf(v); }},
                       {"format", [&](Value v) { safeguard.format = parsed(v, parseFormat); }},
                       {"activations", [&](Value v) { safeguard.activations = parsed(v, parseFallback); }}});
    require(entry, "name");
    if (!plan.safeguards.emplace(id, safeguard).second) refuseRepeat(entry, id.name);
  }
}

// A list of entries that each hold a name and one more key.
template <class Setting, class Parse>
void readNamed(Value list, std::string_view key, const Parse& parse, std::map<std::string, Setting>& byName) {
  for (Value entry : itemsOf(list)) {
    std::string name;
    Setting setting{};
    readObject(entry, {{"name", [&](Value v) { name = textOf(v); }},
                       {key, [&](Value v) { setting = parsed(v, parse); }}});
    require(entry, "name");
    require(entry, key);
    if (!byName.emplace(name, setting).second) refuseRepeat(entry, name);
  }
}

std::vector<float> numbersOf(Value value) {
  std::vector<float> numbers;
  for (Value item : value.kind == Kind::Number ? std::span(&value, 1) : std::span(itemsOf(value))) {
    const auto number = parseNumber<float>(expect(item, Kind::Number, "a number")->text);
    if (!number) refuse(item, "This number is out of range.");
    numbers.push_back(*number);
  }
  return numbers;
}

void readImages(Value object, ImageSettings& images) {
  readObject(object,
             {{"resize", [&](Value v) { images.resize = parsed(v, parseImageSize); }},
              {"crop", [&](Value v) { images.crop = parsed(v, parseImageSize); }},
              {"mean", [&](Value v) { images.mean = numbersOf(v); }},
              {"std", [&](Value v) { images.deviation = numbersOf(v); }},
              {"bgr", [&](Value v) { images.bgr = flagOf(v); }},
              {"interpolation", [&](Value v) { images.interpolation = parsed(v, parseInterpolation); }},
              {"ignore_preprocessor", [&](Value v) { images.ignoresPreprocessor = flagOf(v); }}});
}

void readData(Value object, const fs::path& folder, DataSettings& data) {
  const auto pathOf = [&](Value value) -> fs::path {
    fs::path path = textOf(value);
    if (path.empty() || folder.empty()) return path;
    return path == "." ? folder : folder / path;
  };
  readObject(
      object,
      {{"samples", [&](Value v) { data.samples = pathOf(v); }},
       {"eval", [&](Value v) { data.evaluation = pathOf(v); }},
       {"labels", [&](Value v) { data.labels = pathOf(v); }},
       {"input_shapes", [&](Value v) { readNamed(v, "shape", parseShape, data.inputShapes); }},
       {"images", [&](Value v) { readImages(v, data.images); }},
       {"text_column", [&](Value v) { data.textColumns = parsed(v, parseTextColumns); }},
       {"sequence_length", [&](Value v) { data.sequenceLength = parsed(v, parseSequenceLength); }},
       {"sample_rate", [&](Value v) { data.sampleRate = parsed(v, parseSampleRate); }},
       {"max_samples", [&](Value v) { data.maxSamples = parsed(v, parseSampleLimit); }},
       {"max_eval_samples", [&](Value v) { data.maxEvaluationSamples = parsed(v, parseSampleLimit); }}});
}

// Comes before all else, since a newer plan may hold keys that we do not know.
int64_t versionOf(Value root) {
  const JsonValue* written = root.kind == Kind::Object ? findMember(root, "version") : nullptr;
  if (!written) {
    throw InputError(fmt::format("This is no plan, which starts with {{\"version\": {}.", kPlanVersion));
  }
  const int64_t version = countOf(*written);
  if (version < 1) refuse(*written, "Versions start at 1.");
  if (version > kPlanVersion) {
    refuse(*written, fmt::format("The plan has version {}, and this Quantscope reads up to version {}. Open "
                                 "it with a newer Quantscope.",
                                 version, kPlanVersion));
  }
  return version;
}

void readJudging(Value object, Judging& judging) {
  const auto readOutputs = [&](Value list) {
    judging.outputs.clear();
    for (Value glob : list.kind == Kind::Text ? std::span(&list, 1) : std::span(itemsOf(list)))
      judging.outputs.push_back(textOf(glob));
  };
  readObject(object, {{"task", [&](Value v) { judging.task = parsed(v, parseTaskKind); }},
                      {"metric", [&](Value v) { judging.metric = textOf(v); }},
                      {"outputs", readOutputs},
                      {"evaluate", [&](Value v) { judging.command = textOf(v); }}});
}

void readGoal(Value object, Goal& goal) {
  const auto readLimits = [](Value members, Goal::Limits& limits) {
    for (Value member : expect(members, Kind::Object, "an object in { }")->children) {
      const std::string value = member.kind == Kind::Number ? member.text : textOf(member);
      if (!limits.emplace(lowercase(member.key), value).second) refuseRepeat(member, member.key);
    }
  };
  goal = {};
  readObject(object, {{"at_most", [&](Value v) { readLimits(v, goal.atMost); }},
                      {"at_least", [&](Value v) { readLimits(v, goal.atLeast); }}});
}

void readKept(Value list, Plan& plan);

// What each model of a folder may have of its own.
std::vector<Key> modelKeys(Plan& plan) {
  return {
      {"target", [&](Value v) { plan = parsed(v, planForTarget); }},
      {"defaults", [&](Value v) { readObject(v, schemeKeys(plan.defaults)); }},
      {"protect", [&](Value v) { plan.protects = flagOf(v); }},
      {"relax", [&](Value v) { plan.fallsBack = flagOf(v); }},
      {"widen", [&](Value v) { plan.widens = flagOf(v); }},
      {"min_elements", [&](Value v) { plan.minElements = countOf(v); }},
      {"weight_form", [&](Value v) { plan.plainDequantize = parsed(v, parseWeightForm); }},
      {"precision", [&](Value v) { plan.precision = parsed(v, parsePrecision); }},
      {"node_precisions", [&](Value v) { readNamed(v, "precision", parsePrecision, plan.nodePrecisions); }},
      {"layers", [&](Value v) { readLayers(v, plan); }},
      {"safeguards", [&](Value v) { readSafeguards(v, plan); }},
      {"judging", [&](Value v) { readJudging(v, plan.judging); }},
      {"goal", [&](Value v) { readGoal(v, plan.goal); }},
      {"nodes", [&](Value v) { readNamed(v, "activations", parseActivations, plan.nodes); }},
      {"kept", [&](Value v) { readKept(v, plan); }}};
}

void readKept(Value list, Plan& plan) {
  plan.kept.clear();
  for (Value entry : itemsOf(list)) {
    std::string name;
    Plan earlier;
    std::vector<Key> keys = modelKeys(earlier);
    keys.back() = {"name", [&](Value v) { name = textOf(v); }};  // a kept plan keeps none
    readObject(entry, keys);
    require(entry, "name");
    if (std::ranges::count(plan.kept, name, &KeptPlan::name) > 0) refuseRepeat(entry, name);
    plan.kept.push_back({name, std::make_shared<const Plan>(std::move(earlier))});
  }
}

void readModels(Value list, FolderPlan& plans) {
  for (Value entry : itemsOf(list)) {
    std::string name;
    Plan plan = plans.common;
    std::vector<Key> keys = modelKeys(plan);
    keys.insert(keys.begin(), {"name", [&](Value v) { name = textOf(v); }});
    readObject(entry, keys);
    require(entry, "name");
    if (!plans.models.emplace(name, std::move(plan)).second) refuseRepeat(entry, name);
  }
}

}  // namespace

FolderPlan folderPlanFromJson(std::string_view text, const fs::path& folder) {
  if (trimmed(text).empty()) throw InputError("The plan is empty.");
  JsonValue root = parseEditedJson(text);
  migratePlan(root, versionOf(root));
  FolderPlan plans;
  std::vector<Key> keys = modelKeys(plans.common);
  keys.insert(keys.begin(), {"version", [](Value) {}});
  keys.insert(keys.end(), {{"models", [&](Value v) { readModels(v, plans); }},
                           {"data", [&](Value v) { readData(v, folder, plans.common.data); }}});
  readObject(root, keys);
  return plans;
}

FolderPlan loadFolderPlan(const fs::path& path) {
  try {
    QFile file(QFile::decodeName(path.c_str()));
    if (!file.open(QIODevice::ReadOnly)) throw InputError(file.errorString().toStdString() + ".");
    const std::string text = file.read(kLargestPlanBytes + 1).toStdString();
    if (std::ssize(text) > kLargestPlanBytes) throw InputError("It is over 64 MiB, which no plan is.");
    return folderPlanFromJson(text, fs::absolute(path).parent_path());
  } catch (const InputError& error) {
    throw InputError(fmt::format("Cannot load the plan {}. {}", path.string(), error.what()));
  }
}

}  // namespace quantscope
