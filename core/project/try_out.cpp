#include "core/project/try_out.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/atomic_file.h"
#include "core/base/parse.h"
#include "core/base/temporary_folder.h"
#include "core/data/input_roles.h"
#include "core/data/model_config.h"
#include "core/data/tokens.h"
#include "core/data/vocabulary.h"
#include "core/project/model_data.h"
#include "core/project/sequences.h"
#include "core/run/drivers/decoding.h"
#include "core/runtime/deployed.h"
#include "core/runtime/session.h"
#include "core/score/correspondence.h"
#include "core/score/task/observation.h"
#include "core/study/measure.h"
#include "core/study/preview.h"

namespace quantscope {
namespace {

using Texts = std::vector<std::string>;

constexpr int kMostNewTokens = 60;

// One step of a generation.
class LoneFeed : public Samples {
 public:
  explicit LoneFeed(const Feed& feed) : feed_(feed) {}

  int64_t count() const override { return 1; }
  Feed read(int64_t /*index*/) const override { return feed_; }

 private:
  const Feed& feed_;
};

// Steps go through one session of the whole graph, since the Runner may drop its segments between them.
Forward stepsThrough(const Workspace& workspace, const Network& network, Optimization optimization) {
  requireDeployable(workspace.model());
  return [session = workspace.quantizer().preparer().runner().load(network, optimization)](
             const Feed& feed, int64_t sample, const Progress& progress) {
    return session->run(feed, progress, sample);
  };
}

Forward stepsThrough(const Workspace& workspace, const Subject& subject, const Progress& progress) {
  if (!subject.file) {
    const auto applied = workspace.quantizer().apply(subject.plan, progress);
    return stepsThrough(workspace, applied->emulated(),
                        variantOf(applied, workspace.quantizer().references()).optimization());
  }
  // Another tool's file may order and type its inputs and outputs differently.
  return [file = stepsThrough(workspace, *subject.file->network, Optimization::Exact),
          correspondence = Correspondence(workspace.model(), *subject.file)](
             const Feed& feed, int64_t /*sample*/, const Progress& own) {
    const LoneFeed step(feed);
    Tensors outputs;
    correspondence.adapt(forwardEach(file, "", own))(
        Subset::one(step, 0), {[&](int64_t /*place*/, Tensors given) { outputs = std::move(given); }});
    return outputs;
  };
}

std::set<int64_t> endTokensOf(const Model& model) {
  std::set<int64_t> ends;
  for (const char* file : {"generation_config.json", "config.json", "genai_config.json"}) {
    const JsonValue config = readCompanion(model.path, file);
    const JsonValue& given =
        config["eos_token_id"] ? config["eos_token_id"] : config["model"]["eos_token_id"];
    for (const JsonValue& token : given.children.empty() ? std::span(&given, 1) : std::span(given.children)) {
      if (const auto number = token.integer()) ends.insert(*number);
    }
  }
  return ends;
}

// A language model on its way from a prompt.
struct Continuation {
  Forward forward;
  std::vector<int64_t> tokens;
  size_t cached = 0;
  bool hasEnded = false;
  Decoding decoding{{}};

  void advance(const Model& model, const std::set<int64_t>& ends, const Progress& progress) {
    if (hasEnded) return;
    const Tensors outputs = decoding.advance(model, forward, std::span(tokens).subspan(cached), progress);
    if (findRole(model.inputs, Role::Cache)) cached = tokens.size();
    const int64_t next = argmax(nextScoresIn(outputs, model));
    hasEnded = next < 0 || ends.contains(next);
    if (!hasEnded) tokens.push_back(next);
  }
};

Answers continuePrompt(const Workspace& workspace, const Subject& subject, const std::string& prompt,
                       const Progress& progress, const std::function<void(const Answers&)>& onPartial) {
  const Model& model = workspace.model();
  const Tokenizer tokenizer({model.inputs, model.path, {}, progress, model.metadata});
  const Array ids = tokenizer.encode({{prompt}}, progress)->array(0, "ids").value();
  Tensor values(ids.type, ids.shape);
  ids.values.read(0, values.fill<char>());
  const std::vector<int64_t> given(values.values<int64_t>().begin(), values.values<int64_t>().end());
  if (given.empty()) throw InputError("The tokenizer makes no token of this prompt.");

  progress.report("Loading both models");
  Continuation expected{stepsThrough(workspace, *model.network, Optimization::Faithful), given};
  Continuation actual{stepsThrough(workspace, subject, progress), given};
  const Vocabulary vocabulary(model.path);
  const std::set<int64_t> ends = endTokensOf(model);
  Answers answers{.name = prompt};
  Stage stage(progress, "Generating with both models", kMostNewTokens);
  for (int step = 0; step < kMostNewTokens && !(expected.hasEnded && actual.hasEnded); ++step) {
    expected.advance(model, ends, progress);
    actual.advance(model, ends, progress);
    answers.expected.text = vocabulary.textOf(expected.tokens);
    answers.actual.text = vocabulary.textOf(actual.tokens);
    answers.flipped = expected.tokens != actual.tokens;
    if (onPartial) onPartial(answers);
    stage.advance();
  }
  return answers;
}

Answers writeTogether(const Workspace& workspace, const Subject& subject, const Writers& writers,
                      const SharedSamples& samples, int64_t index, const Progress& progress) {
  const Sequences sequences(samples, writers, subject.plan.data.sequenceLength);
  const Forward changed = stepsThrough(workspace, subject, progress);
  progress.report("Generating with both models");
  const std::vector<int64_t> expected = sequences.at(index, progress)->tokens;
  const auto forwardOf = [&](const SharedModel& writer) {
    return writer->path == workspace.model().path ? changed : forwardThrough(writer);
  };
  const std::vector<int64_t> actual = sequences.write(index, forwardOf, progress).tokens;
  const Vocabulary vocabulary(writers.starter->path);
  const auto answerOf = [&](std::span<const int64_t> tokens) {
    const std::span written = sequences.afterPrompt(tokens);
    return Answer{.text = vocabulary.empty() ? fmt::format("{}", fmt::join(written, " "))
                                             : vocabulary.textOf(written)};
  };
  return {.index = index,
          .name = samples->nameOf(index),
          .thumbnail = samples->thumbnail(index),
          .context = fmt::format("Only {} is quantized here.", workspace.model().path.filename().string()),
          .flipped = expected != actual,
          .expected = answerOf(expected),
          .actual = answerOf(actual)};
}

// The plan's preprocessing, for this input alone. Typed text goes into a file in `scratch`.
DataSettings settingsFor(const TryInput& input, DataSettings settings, const std::filesystem::path& scratch) {
  settings.evaluation = settings.labels = "";
  settings.maxSamples = settings.maxEvaluationSamples = 0;
  const auto* texts = std::get_if<Texts>(&input);
  settings.samples = texts ? scratch / "typed.jsonl" : std::get<std::filesystem::path>(input);
  if (!texts) return settings;
  settings.textColumns.clear();
  std::vector<std::string> members;
  for (const std::string& text : *texts) {
    const std::string& column = settings.textColumns.emplace_back(fmt::format("text{}", members.size()));
    members.push_back(fmt::format(R"("{}": {})", column, asJson(text)));
  }
  writeFileAtomically(settings.samples, fmt::format("{{{}}}\n", fmt::join(members, ", ")));
  return settings;
}

bool writesFreely(const Workspace& workspace, const Subject& subject, const Progress& progress) {
  const Model& model = workspace.model();
  if (objectiveOf(workspace, subject.plan.judging, progress)->task().kind != TaskKind::LanguageModel ||
      readsEncoder(model) || needsCache(model))
    return false;
  const std::optional<Shape> shape = tokenInputOf(model).shape;
  return !shape || (!shape->empty() && shape->back() < 0);
}

SharedSamples openTried(const Workspace& workspace, const std::optional<Writers>& writers,
                        const DataSettings& settings, const Progress& progress) {
  if (!writers) return openModelData(settings, workspace.sharedModel(), progress).evaluation;
  return openData(meantFor(*writers->encoder, *writers->starter, settings), *writers->encoder, progress)
      .evaluation;
}

void requireText(const Texts& texts) {
  if (std::ranges::all_of(texts, [](const std::string& text) { return trimmed(text).empty(); }))
    throw InputError("Type some text first.");
}

}  // namespace

Answers tryOut(const Workspace& workspace, const Subject& subject, const TryInput& input,
               const Progress& progress, const std::function<void(const Answers&)>& onPartial) {
  if (const std::string obstacle = whyNotRunnable(workspace, progress); !obstacle.empty())
    throw InputError("The model cannot be run. " + obstacle);
  const SharedModel& model = workspace.sharedModel();
  const std::optional<Writers> writers = writersOf(model, progress);
  if (const int64_t* index = std::get_if<int64_t>(&input)) {
    const SharedSamples& samples = workspace.data().evaluation;
    return writers && samples->sequel
               ? writeTogether(workspace, subject, *writers, samples, *index, progress)
               : answersOn(workspace, subject, Subset::one(*samples, *index), progress).front();
  }

  const auto* texts = std::get_if<Texts>(&input);
  if (texts) requireText(*texts);
  if (texts && writesFreely(workspace, subject, progress))
    return continuePrompt(workspace, subject, texts->front(), progress, onPartial);

  const TemporaryFolder scratch;
  const DataSettings settings = settingsFor(input, subject.plan.data, scratch.path());
  const SharedSamples samples = openTried(workspace, writers, settings, progress);
  Answers answers = writers ? writeTogether(workspace, subject, *writers, samples, 0, progress)
                            : answersOn(workspace, subject, Subset::one(*samples, 0), progress).front();
  answers.name = texts ? fmt::format("{}", fmt::join(*texts, " | ")) : settings.samples.filename().string();
  if (samples->count() > 1) answers.name += fmt::format(", the first of its {} samples", samples->count());
  return answers;
}

void checkTryInput(const Workspace& workspace, const Plan& plan, const TryInput& input,
                   const Progress& progress) {
  if (std::holds_alternative<int64_t>(input)) return;
  if (const auto* texts = std::get_if<Texts>(&input)) {
    requireText(*texts);
    if (writesFreely(workspace, {plan}, progress)) return;
  }
  const TemporaryFolder scratch;
  openTried(workspace, writersOf(workspace.sharedModel(), progress),
            settingsFor(input, plan.data, scratch.path()), progress)
      ->read(0);
}

std::string describeDifference(const Answers& answers) {
  const std::optional<std::string>& expected = answers.expected.text;
  const std::optional<std::string>& actual = answers.actual.text;
  if (expected && actual) {
    const std::optional<size_t> place = firstDifference(*expected, *actual);
    if (!place) return "Both wrote the same.";
    std::vector<std::string_view> words = split(std::string_view(*expected).substr(0, *place), " \n");
    std::erase(words, "");
    return words.empty() ? "They differ from the first word."
                         : fmt::format("They differ after {}.", counted(std::ssize(words), "word"));
  }
  return fmt::format("{}{}: {}.", answers.flipped ? "The answer has changed. " : "",
                     answers.figure.metric->title, formatValue(*answers.figure.metric, answers.figure.value));
}

}  // namespace quantscope
