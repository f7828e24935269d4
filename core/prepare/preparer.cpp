#include "core/prepare/preparer.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/formats/convert.h"
#include "core/prepare/fix_shapes.h"
#include "core/prepare/fold.h"
#include "core/prepare/raise_opset.h"
#include "core/run/other_shapes.h"
#include "core/stats/error_metrics.h"

namespace quantscope {
namespace {

constexpr int64_t kQuickToRunBytes = 256'000'000;
// The opsets that bring something we use, to fall back on when a higher one is out of reach.
constexpr std::array kUsefulOpsets{13, 11};

// Never left unchecked, since the export would then depend on whether it is verified.
constexpr const char* kFusing = "fusing operators";

bool agree(const Tensor& expected, const Tensor& actual, double floorDb) {
  if (expected.type() != actual.type() || expected.shape() != actual.shape()) return false;
  if (!isConvertible(expected.type())) return true;
  return measureError(toFloat32(expected).floats(), toFloat32(actual).floats()).sqnrDb() >= floorDb;
}

// Reordered arithmetic differs by rounding, and by more in 16-bit floats.
bool agree(const Model& model, const std::vector<Tensor>& expected, const std::vector<Tensor>& actual) {
  const bool narrow =
      std::ranges::any_of(model.layers, [](const Layer& layer) { return bitsOf(layer.source.type) < 32; });
  return std::ranges::equal(expected, actual,
                            [&](auto& a, auto& b) { return agree(a, b, narrow ? 40 : 60); });
}

Preparation withOpset(Preparation preparation, int opset) {
  preparation.opset = opset;
  return preparation;
}

}  // namespace

Preparer::Preparer(std::shared_ptr<const Model> model, std::shared_ptr<const Samples> samples, bool trialRuns)
    : model_(std::move(model)),
      samples_(std::move(samples)),
      trialRuns_(trialRuns),
      runCaches_{loadedBytes(*model_)} {
  MemoryBudget::shared().suit(runCaches_.modelBytes);
}

std::shared_ptr<const PreparedModel> Preparer::prepare(Preparation wanted, const Progress& progress) const {
  if (wanted.opset > 0 && model_->network->opset() > kNewestOpset) {
    wanted.opset = kNewestOpset;
  } else if (wanted.opset <= model_->network->opset()) {
    wanted.opset = 0;
  }
  if (wanted.fold) wanted.quick = false;
  wanted.widen = wanted.widen && std::ranges::any_of(model_->layers, [](const Layer& layer) {
                   return layer.quantizable && layer.source.type == ElementType::Float16;
                 });
  const auto make = [&] {
    if (wanted.fixedShapes)
      return fix(*prepare({.fold = wanted.fold, .opset = wanted.opset, .widen = wanted.widen}, progress),
                 wanted, progress);
    if (wanted.opset > 0) return convert(*prepare(withOpset(wanted, 0), progress), wanted, progress);
    if (wanted.fuse) return fuse(*prepare({.fold = true, .widen = wanted.widen}, progress), progress);
    if (wanted.widen)
      return fold([](Network network) { return foldForQuantization(widenHalves(std::move(network))); },
                  progress);
    if (wanted.quick) return fold(shortenActivations, progress);
    return wanted.fold ? fold(foldForQuantization, progress) : PreparedModel(*model_, model_->network);
  };
  return forms_.get(wanted.graphIdentity(), make,
                    [](const PreparedModel& form) { return heldBytes(*form.network); });
}

PreparedModel Preparer::fold(Network (*passes)(Network), const Progress& progress) const {
  progress.report("Preparing the graph");
  try {
    PreparedModel folded(*model_, std::make_shared<Network>(passes(*model_->network)));
    check(folded, "folding normalizations", progress);
    return folded;
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    PreparedModel unfolded = *prepare({}, progress);
    unfolded.warnings.push_back(
        {Diagnostic::Kind::Preparation,
         fmt::format("Normalizations were not folded into the weights. {}", error.what())});
    return unfolded;
  }
}

// Patterns are only likely to mean what they seem to, so they are fused where a run bears them out.
PreparedModel Preparer::fuse(const PreparedModel& from, const Progress& progress) const {
  std::optional<Network> network = fuseForRuntime(*from.network);
  if (!network) return from;
  try {
    PreparedModel fused(*model_, std::make_shared<Network>(std::move(*network)));
    check(fused, kFusing, progress);
    if (!fused.warnings.empty()) return from;
    checkOtherShapes(fused, progress);
    fused.warnings = from.warnings;
    return fused;
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    PreparedModel unfused = from;
    unfused.warnings.push_back(
        {Diagnostic::Kind::Preparation, fmt::format("Attention was not fused. {}", error.what())});
    return unfused;
  }
}

PreparedModel Preparer::convert(const PreparedModel& from, const Preparation& wanted,
                                const Progress& progress) const {
  progress.report("Changing the opset");
  const int own = from.network->opset();
  try {
    Raised raised = own < wanted.opset ? raiseOpset(*from.network, wanted.opset)
                                       : lowerOpset(*from.network, wanted.opset);
    PreparedModel result(*model_, std::make_shared<Network>(std::move(raised.network)));
    result.warnings = from.warnings;
    if (raised.needsCheck)
      check(result, own < wanted.opset ? "raising the opset" : "lowering the opset", progress);
    return result;
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    const auto* const lower =
        std::ranges::find_if(kUsefulOpsets, [&](int opset) { return own < opset && opset < wanted.opset; });
    PreparedModel result = *prepare(withOpset(wanted, lower == kUsefulOpsets.end() ? 0 : *lower), progress);
    result.warnings.push_back(
        {Diagnostic::Kind::Preparation,
         fmt::format("The model cannot go to opset {}, so it is written for opset {}. {}", wanted.opset,
                     result.network->opset(), error.what())});
    return result;
  }
}

PreparedModel Preparer::fix(const PreparedModel& from, const Preparation& wanted,
                            const Progress& progress) const {
  progress.report("Fixing the shapes");
  requireFittingSamples(*wanted.fixedShapes, *samples_);
  auto result = std::make_unique<PreparedModel>(from);
  // Each step stands without the others.
  const auto attempt = [&](const char* step, const auto& apply) {
    try {
      auto changed =
          std::make_unique<PreparedModel>(*model_, std::make_shared<Network>(apply(*result->network)));
      changed->warnings = result->warnings;
      check(*changed, step, progress);
      result = std::move(changed);
    } catch (const InputError&) {
      throw;
    } catch (const Error& error) {
      result->warnings.push_back({Diagnostic::Kind::Preparation,
                                  fmt::format("The graph was written without {}. {}", step, error.what())});
    }
  };
  attempt("fixing the shapes",
          [&](const Network& network) { return fixShapes(network, *wanted.fixedShapes, *model_, progress); });
  attempt("forming the compiler's operators", formWholeOperators);
  attempt("softening the attention masks", softenAttentionMasks);
  result->fixedIdentity = wanted.graphIdentity();
  return std::move(*result);
}

void Preparer::check(PreparedModel& changed, const char* change, const Progress& progress) const {
  const auto unchecked = [&](const char* reason) {
    changed.warnings.push_back({Diagnostic::Kind::Preparation,
                                fmt::format("That {} changed nothing is unchecked: {}.", change, reason)});
  };
  if (!trialRuns_ && change != std::string_view(kFusing) && model_->fileBytes > kQuickToRunBytes) {
    unchecked("trial runs are turned off");
    return;
  }
  if (!whyNotRunnable(*samples_, progress).empty()) {
    unchecked("the model was not run");
    return;
  }

  const Pipeline original = pipeline(*prepare({}, progress));
  const std::vector<Tensor> expected = original.run(*samples_, 0, 0, progress).outputs;
  if (agree(*model_, expected, pipeline(changed).run(*samples_, 0, 0, progress).outputs)) return;
  if (!agree(*model_, expected, original.run(*samples_, 0, 0, progress).outputs)) {
    unchecked("the model's outputs are random");
    return;
  }
  throw Error(fmt::format("In a trial run, {} changed the outputs.", change));
}

void Preparer::checkOtherShapes(const PreparedModel& changed, const Progress& progress) const {
  const OtherShapes others(model_->inputs, *samples_);
  const Pipeline original = pipeline(*prepare({}, progress));
  for (int64_t i = 0; i < others.count(); ++i) {
    std::vector<Tensor> expected;
    try {
      expected = original.run(others, i, 0, progress).outputs;
    } catch (const Error&) {
      continue;  // the model declares more than it takes
    }
    try {
      if (agree(*model_, expected, pipeline(changed).run(others, i, 0, progress).outputs)) continue;
    } catch (const InputError& error) {
      throw Error(error.what());  // the user's samples are not to blame
    }
    throw Error(fmt::format("On {}, that changed the outputs.", others.nameOf(i)));
  }
}

std::string Preparer::whyNotRunnable(const Samples& samples, const Progress& progress) const {
  return *obstacles_.get(samples.identity, [&]() -> std::string {
    const bool isWhole = MemoryBudget::shared().holds(runCaches_.modelBytes);
    int64_t largest = 0;
    for (const Layer& layer : model_->layers) largest = std::max(largest, 4 * layer.source.size());
    // The float model and the quantized one are loaded side by side.
    if (std::string shortfall = memoryShortfall(2 * (isWhole ? model_->fileBytes : largest));
        !shortfall.empty())
      return shortfall;
    progress.report("Loading the model");
    std::string failure;
    try {
      pipeline(*prepare({}, progress)).run(samples, 0, 0, progress);
      return {};
    } catch (const InputError& error) {
      if (!samples.synthetic) throw;
      failure = error.what();
    } catch (const Error& error) {
      failure = error.what();
    }
    try {
      if (isWhole) const Session whole(*model_->network, Optimization::Off);
    } catch (const InputError&) {
      throw;
    } catch (const Error& error) {
      return fmt::format("ONNX Runtime cannot load the float model. {}", error.what());
    }
    if (!samples.synthetic) {
      throw InputError(fmt::format("The model cannot run on the samples in {}. {}", samples.origin, failure));
    }
    return fmt::format("The float model cannot run on synthetic inputs: give it samples, or input shapes. {}",
                       failure);
  });
}

Pipeline Preparer::pipeline(const PreparedModel& prepared, const std::vector<std::string>& taps) const {
  if (taps.empty()) return {prepared.segmentation, runCaches_};
  return {prepared.network, prepared.cuts, runCaches_, taps};
}

}  // namespace quantscope
