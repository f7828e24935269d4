#include "core/study/diagnose/layer_grid.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/parse.h"

namespace quantscope {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool isAllDigits(std::string_view part) {
  return !part.empty() && part.find_first_not_of(kDigits) == std::string_view::npos;
}

bool endsInDigit(std::string_view part) {
  return !part.empty() && isAllDigits(part.substr(part.size() - 1));
}

// "layer2.1" is "layer" and "2.1".
std::pair<std::string, std::string> stemAndNumber(const std::string& block) {
  const size_t end = block.find_last_not_of("0123456789.") + 1;
  return {block.substr(0, end), block.substr(block.find_first_of(kDigits, end))};
}

size_t placeAmong(std::vector<std::string>& names, const std::string& name) {
  const size_t place = std::ranges::find(names, name) - names.begin();
  if (place == names.size()) names.push_back(name);
  return place;
}

}  // namespace

LayerPlace placeInBlocks(const Layer& layer) {
  std::vector<std::string_view> parts = split(layer.title, "./");
  std::erase(parts, "");
  if (parts.size() > 1 && parts.back() == "weight") parts.pop_back();
  // A number of its own counts before one that ends a word, as in "gpt2.h.0".
  auto number = std::ranges::find_if(parts, isAllDigits);
  if (number == parts.end()) number = std::ranges::find_if(parts, endsInDigit);
  const auto kind = number == parts.end() ? number : std::find_if_not(number + 1, parts.end(), isAllDigits);
  if (kind == parts.end()) return {"", fmt::format("{}", fmt::join(parts, "."))};
  return {fmt::format("{}", fmt::join(parts.begin(), kind, ".")),
          fmt::format("{}", fmt::join(kind, parts.end(), "."))};
}

LayerGrid gridOf(const Model& model) {
  LayerGrid grid;
  std::vector<std::string> stems;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    if (!model.layers[i].quantizable) continue;
    const auto [block, kind] = placeInBlocks(model.layers[i]);
    if (block.empty()) {
      grid.others.push_back(i);
      continue;
    }
    const auto [stem, number] = stemAndNumber(block);
    const size_t place = placeAmong(stems, stem);
    if (place == grid.stacks.size()) grid.stacks.push_back({stem});
    LayerGrid::Stack& stack = grid.stacks[place];
    if (!stack.cells.emplace(std::pair(placeAmong(stack.kinds, kind), placeAmong(stack.blocks, number)), i)
             .second)
      grid.others.push_back(i);  // a namesake in another branch
  }
  std::erase_if(grid.stacks, [&](const LayerGrid::Stack& stack) {
    // A block that does not repeat, or blocks that share no kind, would be a grid of gaps.
    if (stack.cells.size() > stack.kinds.size()) return false;
    for (const auto& [place, layer] : stack.cells) grid.others.push_back(layer);
    return true;
  });
  std::ranges::sort(grid.others);
  return grid;
}

}  // namespace quantscope
