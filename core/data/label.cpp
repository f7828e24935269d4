#include "core/data/label.h"

#include <algorithm>
#include <cmath>

namespace quantscope {
namespace {

LabelKind kindOfLabel(const Label& label) {
  if (std::holds_alternative<int64_t>(label)) return LabelKind::Class;
  if (std::holds_alternative<ClassList>(label)) return LabelKind::Lists;
  if (std::holds_alternative<std::string>(label)) return LabelKind::Text;
  if (std::holds_alternative<LabelledBoxes>(label)) return LabelKind::Boxes;
  const auto& numbers = std::get<Numbers>(label);
  if (numbers.size() == 1 || std::ranges::any_of(numbers, [](double x) { return x != std::floor(x); }))
    return LabelKind::Reals;
  return std::ranges::all_of(numbers, [](double x) { return x == 0 || x == 1; }) ? LabelKind::Flags
                                                                                 : LabelKind::WholeNumbers;
}

}  // namespace

LabelKind kindOfLabels(std::span<const Label> labels) {
  LabelKind kind = LabelKind::None;
  for (const Label& label : labels) kind = std::max(kind, kindOfLabel(label));
  return kind;
}

std::string_view describe(LabelKind kind) {
  constexpr std::array kWords{"none",          "classes",      "flags", "lists of classes",
                              "whole numbers", "measurements", "texts", "boxes"};
  return kWords.at(static_cast<size_t>(kind));
}

Numbers numbersIn(std::span<const Label> labels) {
  Numbers all;
  for (const Label& label : labels) {
    if (const auto* one = std::get_if<int64_t>(&label)) all.push_back(static_cast<double>(*one));
    if (const auto* list = std::get_if<ClassList>(&label)) all.insert(all.end(), list->begin(), list->end());
    if (const auto* numbers = std::get_if<Numbers>(&label))
      all.insert(all.end(), numbers->begin(), numbers->end());
  }
  return all;
}

Fingerprint identityOf(std::span<const Label> labels) {
  Fingerprint identity = 0;
  for (const Label& label : labels) {
    identity = fingerprint(identity, label.index(), contentFingerprint<double>(numbersIn({&label, 1})));
    if (const auto* text = std::get_if<std::string>(&label)) identity = fingerprint(identity, *text);
    if (const auto* boxes = std::get_if<LabelledBoxes>(&label)) {
      for (const auto& [corners, number, isCrowd] : *boxes)
        identity = fingerprint(identity, contentFingerprint<float>(corners), number, isCrowd);
    }
  }
  return identity;
}

}  // namespace quantscope
