#include "core/run/drivers/greedy.h"

#include <fmt/format.h>

#include <QLocale>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/model_config.h"

namespace quantscope {
namespace {

constexpr int64_t kSafeTokens = 64;        // where no file says how many positions there are
constexpr int64_t kLongestSequence = 512;  // ends a model that repeats itself
constexpr int64_t kLongestPrompt = 64;

// One number, or those of a list or an object.
std::vector<int64_t> idsOf(const JsonValue& value) {
  std::vector<int64_t> ids;
  for (const JsonValue& item : value.children.empty() ? std::span(&value, 1) : std::span(value.children)) {
    if (const auto id = item.integer()) ids.push_back(*id);
  }
  return ids;
}

// "<|de|>", "de" or "german".
int64_t languageToken(const JsonValue& language, const JsonValue& tokens) {
  const QString wanted = QString::fromStdString(language.text).toLower();
  for (const JsonValue& token : tokens.children) {
    const QString spelling = QString::fromStdString(token.key);
    const QString code = QString(spelling).remove("<|").remove("|>");
    const QString name = QLocale::languageToString(QLocale::codeToLanguage(code)).toLower();
    if (token.integer() && (wanted == spelling || wanted == code || wanted == name)) return *token.integer();
  }
  throw InputError(fmt::format(
      R"(Line {} of generation_config.json names the language "{}", which its lang_to_id lacks. Write a code, such as "en".)",
      language.line, printable(language.text)));
}

int64_t taskToken(const JsonValue& task, const JsonValue& tokens) {
  if (const auto token = tokens[task.text].integer()) return *token;
  throw InputError(
      fmt::format(R"(Line {} of generation_config.json names the task "{}", which its task_to_id lacks.)",
                  task.line, printable(task.text)));
}

// From pairs of a position and a token.
void forceTokens(std::vector<std::optional<int64_t>>& prompt, const JsonValue& pairs) {
  for (const JsonValue& forced : pairs.children) {
    const std::vector<int64_t> pair = idsOf(forced);
    if (pair.size() != 2 || pair[0] < 1 || pair[0] > kLongestPrompt) continue;
    prompt.resize(std::max<size_t>(prompt.size(), pair[0] + 1));
    prompt[pair[0]] = pair[1];
  }
}

}  // namespace

GreedySearch::GreedySearch(const Model& decoder, const Model* stepper, int64_t mostTokens)
    : decoder_(decoder),
      stepper_(!stepper && hasBothBranches(decoder) ? &decoder : stepper),
      mostTokens_(mostTokens > 0 ? mostTokens : kSafeTokens) {
  const JsonValue generation = readCompanion(decoder.path, "generation_config.json");
  const JsonValue config = readCompanion(decoder.path, "config.json");
  const auto rule = [&](std::string_view key) -> const JsonValue& {
    return generation[key] ? generation[key] : config[key] ? config[key] : config["decoder"][key];
  };
  prompt_ = {rule(rule("decoder_start_token_id") ? "decoder_start_token_id" : "bos_token_id").integer()};
  if (!prompt_.front()) {
    throw InputError(
        fmt::format("No generation_config.json or config.json beside {} gives a decoder_start_token_id.",
                    decoder.path.string()));
  }
  if (const auto first = rule("forced_bos_token_id").integer()) prompt_.push_back(first);
  // transformers reads the older form only where neither of the newer settings is given.
  const bool hasNames = rule("lang_to_id") && (rule("language") || rule("task"));
  if (!hasNames) forceTokens(prompt_, rule("forced_decoder_ids"));
  if (rule("is_multilingual").flag(true)) languages_ = idsOf(rule("lang_to_id"));
  if (!languages_.empty()) {
    prompt_.resize(std::max<size_t>(prompt_.size(), 3));
    if (rule("language")) prompt_[1] = languageToken(rule("language"), rule("lang_to_id"));
    if (rule("task")) prompt_[2] = taskToken(rule("task"), rule("task_to_id"));
    if (!prompt_[2]) prompt_[2] = rule("task_to_id")["transcribe"].integer();
  }
  const auto noTimestamps = rule("no_timestamps_token_id").integer();
  if (noTimestamps && prompt_.back() != noTimestamps) prompt_.push_back(noTimestamps);
  suppressed_ = idsOf(rule("suppress_tokens"));
  suppressedAtFirst_ = idsOf(rule("begin_suppress_tokens"));
  ends_ = idsOf(rule("eos_token_id"));
  for (const char* limit : {"n_positions", "max_position_embeddings", "max_target_positions"}) {
    if (const auto positions = rule(limit).integer())
      mostTokens_ = std::min(*positions, mostTokens > 0 ? mostTokens : kLongestSequence);
  }
}

int64_t GreedySearch::choose(std::vector<float> scores, size_t position) const {
  const auto isToken = [&](int64_t id) { return id >= 0 && id < std::ssize(scores); };
  if (position < prompt_.size() && prompt_[position]) return *prompt_[position];
  if (position == 1 && !languages_.empty())
    return std::ranges::max(languages_, {}, [&](int64_t id) { return isToken(id) ? scores[id] : -INFINITY; });
  const auto suppress = [&](const std::vector<int64_t>& ids) {
    for (const int64_t id : ids) {
      if (isToken(id)) scores[id] = -INFINITY;
    }
  };
  suppress(suppressed_);
  if (position == prompt_.size()) {
    suppress(suppressedAtFirst_);
    suppress(ends_);
  }
  return std::ranges::max_element(scores) - scores.begin();
}

std::vector<int64_t> GreedySearch::generate(const Forward& start, const Forward& step, const Feed& context,
                                            const Progress& progress) const {
  std::vector<int64_t> tokens{*prompt_.front()};
  Decoding decoding(context);
  do {
    if (!stepper_) decoding = Decoding(context);
    const bool steps = stepper_ && tokens.size() > 1;
    const Model& model = steps ? *stepper_ : decoder_;
    const Tensors outputs = decoding.advance(model, steps && stepper_ != &decoder_ ? step : start,
                                             std::span(tokens).last(steps ? 1 : tokens.size()), progress);
    const int64_t next = choose(nextScoresIn(outputs, model), tokens.size());
    if (tokens.size() > prompt_.size() && std::ranges::count(ends_, next) > 0) break;
    tokens.push_back(next);
  } while (std::ssize(tokens) < mostTokens_);
  return tokens;
}

}  // namespace quantscope
