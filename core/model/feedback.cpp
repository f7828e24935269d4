#include "core/model/feedback.h"

#include <algorithm>
#include <regex>

#include "core/base/text.h"

namespace quantscope {
namespace {

constexpr size_t kLongestStateName = 200;

// The name's words and numbers, without those that only tell an input from an output.
std::vector<std::string> stateWordsOf(const std::string& name) {
  static const std::regex kWord("[a-z]+|[0-9]+");
  static const std::regex kSide("i|o|n|in|out|input|output|new|old|next|prev|previous|init|initial|final");
  static const std::regex kJoinedSide("^(h|c|states?)[nxy]$");
  const std::string lower = lowercase(name.substr(0, std::min(name.find(':'), kLongestStateName)));
  std::vector<std::string> words;
  for (std::sregex_iterator word(lower.begin(), lower.end(), kWord), end; word != end; ++word) {
    if (!std::regex_match(word->str(), kSide))
      words.push_back(std::regex_replace(word->str(), kJoinedSide, "$1"));
  }
  return words;
}

// "image_in" and "image_out" are a pair too, but the one is not made of the other.
bool namesAState(const Port& input, const Port& output) {
  static const std::regex kState("h|c|r|(state|cache|buffer|mem|rnn|lstm|gru|cell|context|hidden).*");
  static const std::regex kSuccessor("(new|next)_.*|.*_(new|next)");
  // Those are a transformer's activations, and a decoder's growing cache has a driver of its own.
  if (input.name.ends_with("hidden_states") || input.name.starts_with("past")) return false;
  return std::regex_match(lowercase(output.name.substr(0, kLongestStateName)), kSuccessor) ||
         std::ranges::any_of(stateWordsOf(input.name),
                             [](const std::string& word) { return std::regex_match(word, kState); });
}

}  // namespace

bool canFeed(const Port& output, const Port& input) {
  const auto agree = [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; };
  return input.type == output.type && input.type != ElementType::Undefined &&
         input.type != ElementType::String &&
         (!input.shape || !output.shape || std::ranges::equal(*input.shape, *output.shape, agree));
}

void linkStates(std::vector<Port>& inputs, const std::vector<Port>& outputs) {
  if (inputs.size() < 2) return;
  std::map<std::vector<std::string>, size_t> byWords;
  for (size_t i = 0; i < outputs.size(); ++i) byWords[stateWordsOf(outputs[i].name)] = i;
  for (Port& input : inputs) {
    std::vector<std::string> words = stateWordsOf(input.name);
    if (words.size() > 1 && words.back() == "0" && !byWords.contains(words)) words.pop_back();  // "h0", "hn"
    const auto found = byWords.find(words);
    if (words.empty() || found == byWords.end()) continue;
    const Port& output = outputs[found->second];
    if (canFeed(output, input) && namesAState(input, output)) input.fedBy = found->second;
  }
  if (std::ranges::all_of(inputs, [](const Port& input) { return input.fedBy.has_value(); }))
    inputs.front().fedBy.reset();
}

}  // namespace quantscope
