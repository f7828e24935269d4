#include "core/export/cached_run.h"

#include <fmt/format.h>

#include "core/base/units.h"
#include "core/data/input_roles.h"
#include "core/formats/convert.h"
#include "core/run/drivers/decoding.h"
#include "core/runtime/deployed.h"

namespace quantscope {
namespace {

// Each step reads all weights, so these bound the cost to 32 steps.
constexpr int64_t kOpenings = 2;
constexpr int64_t kOpeningTokens = 24;
constexpr int64_t kPromptTokens = 8;

class Openings : public Samples {
 public:
  Openings(const Model& model, const Subset& passages) {
    origin = passages.samples->origin;
    identity = fingerprint(passages.samples->identity, "openings");
    const Port ids = tokenInputOf(model);
    const Port* mask = findRole(model.inputs, Role::Mask);
    for (const int64_t sample : std::span(passages.picks).first(std::min(passages.count(), kOpenings))) {
      const Feed passage = passages.samples->read(sample);
      const Tensor tokens = convert(passage.at(ids.name), ElementType::Int64);
      const Tensor marks = mask ? toFloat32(passage.at(mask->name)) : Tensor();
      std::vector<int64_t> opening;
      for (int64_t at = 0; at < tokens.shape().back() && std::ssize(opening) < kOpeningTokens; ++at) {
        if (marks.size() != tokens.size() || marks.floats()[at] != 0)
          opening.push_back(tokens.values<int64_t>()[at]);
      }
      if (opening.size() < 2) continue;
      prompt_ = std::clamp<int64_t>(std::ssize(opening) / 2, 1, prompt_);
      feeds_.push_back(Decoding({}).feedFor(model, opening));
      identity = mix(identity, sample);
    }
  }

  int64_t count() const override { return std::ssize(feeds_); }
  Feed read(int64_t index) const override { return feeds_.at(index); }
  int64_t prompt() const { return prompt_; }

 private:
  std::vector<Feed> feeds_;
  int64_t prompt_ = kPromptTokens;
};

bool generatesThroughCache(const Model& model, const Objective& objective) {
  const std::vector<Port> data = dataInputs(model.inputs);
  const std::optional<Shape>& shape = data.front().shape;
  return objective.task().kind == TaskKind::LanguageModel && findRole(model.inputs, Role::Cache) &&
         !needsCache(model) && data.size() == 1 && !isFloat(data.front().type) && shape &&
         shape->size() == 2 && shape->front() <= 1 && shape->back() < 0;
}

// An export may lie apart from the configuration that gives its cache's open sizes.
Model withInputShapesOf(const Model& original, Model changed) {
  for (Port& input : changed.inputs) {
    const auto own = std::ranges::find(original.inputs, input.name, &Port::name);
    if (own != original.inputs.end()) input.shape = own->shape;
  }
  return changed;
}

}  // namespace

void verifyThroughCache(Verdict& verdict, const Workspace& original, const Model& changed,
                        const Forward& file, const Scorer& scorer, const Subset& passages,
                        const Progress& progress) {
  const Model& model = original.model();
  if (passages.samples->synthetic || !generatesThroughCache(model, *scorer.objective)) return;
  const Openings openings(model, passages);
  if (openings.count() == 0) return;
  const Subset subset = Subset::of(openings);
  const auto measure = [&](const Model& running, const Forward& forward) {
    const Correspondence correspondence(model, running);
    const Execution execution = forwardEach(forward, "Running through the cache", progress);
    return scorer.objective->pool(scorer.read(correspondence.adapt(execution), subset, progress), subset);
  };
  // What the float model does no better is no fault of the file.
  const auto floatSqnrDb = [&] {
    if (!whyNotDeployable(model).empty()) return kInfinity;
    try {
      return measure(model, throughCache(model, forwardThrough(original.sharedModel()), openings.prompt()))
          .sqnrDb();
    } catch (const Error&) {
      return -kInfinity;
    }
  };
  const Model stepping = withInputShapesOf(model, changed);
  try {
    verdict.cached = {measure(changed, throughCache(stepping, file, openings.prompt())),
                      measure(changed, file)};
  } catch (const Error& error) {
    if (floatSqnrDb() > -kInfinity)
      verdict.fail(
          fmt::format("The file does not run through its cache, as the float model does. {}", error.what()));
    return;
  }
  const double stepped = verdict.cached->stepped.sqnrDb();
  const double whole = verdict.cached->whole.sqnrDb();
  if (decibelsLost(whole, stepped, model) <= kToleratedLossDb) return;
  if (floatSqnrDb() < stepped + kToleratedLossDb) {
    verdict.cached.reset();
    return;
  }
  verdict.cached->doesHarm = true;
  verdict.warnings.push_back(
      {Diagnostic::Kind::Runtime,
       fmt::format("Token by token through its cache, the file's output SQNR is {}, and in one pass over the "
                   "same tokens it is {}. "
                   "The other figures are of whole passages, and flatter what it generates.",
                   formatDecibels(stepped), formatDecibels(whole))});
}

}  // namespace quantscope
