#include "core/project/model_data.h"

#include <fmt/format.h>

#include "core/data/input_roles.h"
#include "core/data/synthetic.h"
#include "core/project/decoder_samples.h"
#include "core/project/stream_samples.h"
#include "core/run/drivers/decoding.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// The model beside this one whose name has `to` in place of `from`; null if there is none.
SharedModel sibling(const Model& model, std::string_view from, std::string_view to,
                    const Progress& progress) {
  std::string name = model.path.filename().string();
  const size_t at = name.find(from);
  if (at == std::string::npos) return nullptr;
  const fs::path path = model.path.parent_path() / name.replace(at, from.size(), to);
  std::error_code ignored;
  return fs::exists(path, ignored) ? readModel(path, progress) : nullptr;
}

SharedModel starterOf(const SharedModel& decoder, const Progress& progress) {
  if (!needsCache(*decoder)) return decoder;
  for (const char* name : {"_model_merged", "_model"}) {
    if (SharedModel starter = sibling(*decoder, "_with_past_model", name, progress)) return starter;
  }
  throw InputError(fmt::format("{} needs a cache, and no decoder_model.onnx lies beside it to make one.",
                               decoder->path.string()));
}

Data throughEncoder(const DataSettings& settings, const SharedModel& encoder, const SharedModel& decoder,
                    const Progress& progress) {
  const Data given = openData(meantFor(*encoder, *decoder, settings), *encoder, progress);
  const SharedModel starter = starterOf(decoder, progress);
  const auto derived = [&](const SharedSamples& samples) -> SharedSamples {
    if (samples->synthetic) return syntheticSamples(decoder->inputs, {});
    return generatedSamples(samples, encoder, starter, decoder, settings.sequenceLength, progress);
  };
  const SharedSamples calibration = derived(given.calibration);
  return {calibration, given.evaluation == given.calibration ? calibration : derived(given.evaluation)};
}

// Passages stay whole for evaluation where they can, since perplexity is defined on them.
Data withSteps(const DataSettings& settings, const SharedModel& decoder, const Progress& progress) {
  const SharedModel starter = starterOf(decoder, progress);
  const Data whole = openData(settings, *starter, progress);
  const SharedSamples calibration = whole.calibration->synthetic
                                        ? syntheticSamples(decoder->inputs, {})
                                        : steppedSamples(whole.calibration, starter, decoder);
  if (starter == decoder) return {calibration, whole.evaluation};
  return {calibration, whole.evaluation == whole.calibration
                           ? calibration
                           : steppedSamples(whole.evaluation, starter, decoder)};
}

Data alongStreams(const DataSettings& settings, const SharedModel& model, const Progress& progress) {
  const Data steps = openData(settings, *model, progress);
  if (!mayHaveState(*model)) return steps;
  const auto derived = [&](const SharedSamples& samples, const fs::path& path) {
    return path.empty()
               ? samples
               : streamSamples(samples, model, kindOfData(path, settings, *model, progress), progress);
  };
  const SharedSamples calibration = derived(steps.calibration, settings.samples);
  if (steps.evaluation == steps.calibration) return {calibration, calibration};
  return {calibration,
          derived(steps.evaluation, settings.evaluation.empty() ? settings.samples : settings.evaluation)};
}

}  // namespace

SharedModel entranceOf(const SharedModel& model, const Progress& progress) {
  if (!readsEncoder(*model)) return model;
  for (const char* name : {"decoder_model_merged", "decoder_with_past_model", "decoder_model"}) {
    if (SharedModel encoder = sibling(*model, name, "encoder_model", progress)) return encoder;
  }
  const SharedModel encoder = sibling(*model, "decoder", "encoder", progress);
  return encoder ? encoder : model;
}

Data openModelData(const DataSettings& settings, const SharedModel& model, const Progress& progress) {
  const fs::path& path = settings.samples.empty() ? settings.evaluation : settings.samples;
  const bool isDecoder = readsEncoder(*model) || hasBothBranches(*model) || needsCache(*model);
  if (path.empty()) return openData(settings, *model, progress);
  if (!isDecoder) return alongStreams(settings, model, progress);
  const SharedModel entrance = entranceOf(model, progress);
  const DataKind kind = kindOfData(path, settings, *entrance, progress);
  if (entrance == model)
    return kind == DataKind::Text && !readsEncoder(*model) ? withSteps(settings, model, progress)
                                                           : openData(settings, *model, progress);
  if (kind != DataKind::Arrays) return throughEncoder(settings, entrance, model, progress);
  // Arrays may be meant for either.
  try {
    return openData(meantFor(*model, *entrance, settings), *model, progress);
  } catch (const InputError& own) {
    try {
      return throughEncoder(settings, entrance, model, progress);
    } catch (const InputError& other) {
      throw InputError(fmt::format("{} Nor do they suit the encoder. {}", own.what(), other.what()));
    }
  }
}

DataSettings meantFor(const Model& model, const Model& other, DataSettings settings) {
  for (const Port& input : other.inputs) {
    if (std::ranges::count(model.inputs, input.name, &Port::name) == 0)
      settings.inputShapes.erase(input.name);
  }
  return settings;
}

}  // namespace quantscope
