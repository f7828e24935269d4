#include "core/project/model_data.h"

#include <fmt/format.h>

#include "core/data/input_roles.h"
#include "core/data/synthetic.h"
#include "core/project/decoder_samples.h"
#include "core/project/decoder_sequel.h"
#include "core/project/stream_samples.h"
#include "core/run/drivers/decoding.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// The same for calibration and evaluation, which stay one where they are one.
Data eachOf(const Data& data, const std::function<SharedSamples(const SharedSamples&)>& derive) {
  const SharedSamples calibration = derive(data.calibration);
  return {calibration, data.evaluation == data.calibration ? calibration : derive(data.evaluation)};
}

Data throughEncoder(const DataSettings& settings, const SharedModel& decoder, const Progress& progress) {
  const Writers writers = writersOf(decoder, progress).value();
  const Data given = openData(meantFor(*writers.encoder, *decoder, settings), *writers.encoder, progress);
  return eachOf(given, [&](const SharedSamples& samples) -> SharedSamples {
    if (samples->synthetic) return syntheticSamples(decoder->inputs, {});
    const Sequences sequences(samples, writers, settings.sequenceLength);
    sequences.prepare(Subset::of(*samples), progress);
    return generatedSamples(sequences, decoder);
  });
}

// An encoder whose decoder cannot generate is still of use alone.
Data towardDecoder(const DataSettings& settings, const SharedModel& encoder, const Progress& progress) {
  return eachOf(openData(settings, *encoder, progress), [&](const SharedSamples& samples) -> SharedSamples {
    if (samples->synthetic) return samples;
    const auto followed = std::make_shared<DerivedSamples>(samples);
    try {
      const std::optional<Writers> writers = writersOf(encoder, progress);
      if (!writers) return samples;
      const Sequences sequences(samples, *writers, settings.sequenceLength);
      followed->sequel = decoderSequel(sequences, progress);
      followed->dependOn(sequences.identity());
    } catch (const Error& error) {
      followed->notes.push_back(
          fmt::format("The encoder is judged by its own output, and not by its decoder's. {}", error.what()));
    }
    return followed;
  });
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
  Data steps = openData(settings, *model, progress);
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

Data openModelData(const DataSettings& settings, const SharedModel& model, const Progress& progress) {
  const fs::path& path = settings.samples.empty() ? settings.evaluation : settings.samples;
  const bool isDecoder = readsEncoder(*model) || hasBothBranches(*model) || needsCache(*model);
  if (path.empty()) return openData(settings, *model, progress);
  if (!isDecoder && !mayHaveState(*model) && mentions(model->path.filename().string(), "encoder"))
    return towardDecoder(settings, model, progress);
  if (!isDecoder) return alongStreams(settings, model, progress);
  const SharedModel entrance = entranceOf(model, progress);
  const DataKind kind = kindOfData(path, settings, *entrance, progress);
  if (entrance == model)
    return kind == DataKind::Text && !readsEncoder(*model) ? withSteps(settings, model, progress)
                                                           : openData(settings, *model, progress);
  if (kind != DataKind::Arrays) return throughEncoder(settings, model, progress);
  // Arrays may be meant for either.
  try {
    return openData(meantFor(*model, *entrance, settings), *model, progress);
  } catch (const InputError& own) {
    try {
      return throughEncoder(settings, model, progress);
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
