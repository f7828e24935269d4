#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/base/fingerprint.h"

namespace quantscope {

struct LabelledBox {
  std::array<float, 4> corners;  // left, top, right and bottom, as shares of the picture
  int64_t label = 0;             // the model's number for the class; negative if it has no such class
  bool isCrowd = false;          // many objects, of which any number may be found

  bool operator==(const LabelledBox&) const = default;
};

using ClassList = std::vector<int64_t>;  // those that apply, or one for each token
using Numbers = std::vector<double>;     // measurements, a flag for each class, or a class for each token
using LabelledBoxes = std::vector<LabelledBox>;

// The truth about one item: a class, several, numbers, a text or boxes. The task says how numbers are meant.
using Label = std::variant<int64_t, ClassList, Numbers, std::string, LabelledBoxes>;
using Labels = std::vector<Label>;

// What labels tell of a model's task. Of two that are mixed, the later counts.
enum class LabelKind { None, Class, Flags, Lists, WholeNumbers, Reals, Text, Boxes };

LabelKind kindOfLabels(std::span<const Label> labels);
std::string_view describe(LabelKind kind);  // "classes"

Numbers numbersIn(std::span<const Label> labels);  // the classes and numbers in a row
Fingerprint identityOf(std::span<const Label> labels);

}  // namespace quantscope
