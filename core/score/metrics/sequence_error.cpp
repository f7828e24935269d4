#include <fmt/format.h>

#include "core/score/task/observation.h"
#include "core/score/transcripts.h"

namespace quantscope {
namespace {

template <Metric::Sums (*kErrors)(const Transcribed&)>
Metric::Sums readFrames(const Observation& seen) {
  if (seen.task.kind != TaskKind::Recognizer || !seen.scores) return {};
  const Vocabulary* vocabulary = seen.task.vocabulary.get();
  const auto transcribe = [&](const ScoreRows& rows) {
    Transcript transcript{decodeCtc(rows.choices, seen.task.blank)};
    if (vocabulary) transcript.text = vocabulary->textOf(transcript.tokens);
    return transcript;
  };
  Transcribed sample{transcribe(seen.scores->expected), transcribe(seen.scores->actual)};
  for (const Label& label : seen.labels) {
    if (const auto* text = std::get_if<std::string>(&label); text && vocabulary && !vocabulary->empty())
      sample.label = sample.label.value_or("") + " " + *text;
  }
  return kErrors(sample);
}

}  // namespace

const Metric kSequenceError{
    .name = "sequence_error",
    .title = "Sequence error",
    .meaning =
        "The edits that turn the float model's greedy decoding into the quantized one's, for each symbol. "
        "Lower is better.",
    .better = Metric::Better::Lower,
    .read = readFrames<tokenErrors>,
    .spread = Spread::Proportion,
    .format = [](double value) { return fmt::format("{:.4f}", value); },
    .response = Metric::Response::Flips,
    .ruinousLoss = 0.15,
    .most = 1,
};

const Metric kWer{
    .name = "wer",
    .title = "Word error rate",
    .meaning =
        "The edits that turn the labels' words into the greedy transcripts', in percent, in lower case and "
        "without punctuation. Lower is better.",
    .better = Metric::Better::Lower,
    .read = readFrames<wordErrors>,
    .standIn = &kSequenceError,
    // A changed symbol spoils its word, and words have several.
    .guess = [](double changed, double floatValue) { return floatValue + 100 * changed; },
    .spread = Spread::Positive,
    .valueOf = [](double share) { return 100 * share; },
    .format = [](double value) { return fmt::format("{:.1f}%", value); },
    .response = Metric::Response::Flips,
    .lossPerUnit = 0.01,
};

}  // namespace quantscope
