#include "core/data/label_fit.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/data/model_config.h"

namespace quantscope {
namespace {

// An item's axes. None if the model leaves any of them open.
std::optional<Shape> itemShapeOf(const Port& output) {
  if (!output.shape) return std::nullopt;
  const bool hasBatch = output.shape->size() > 1 || (!output.shape->empty() && output.shape->front() < 0);
  const Shape shape(output.shape->begin() + (hasBatch ? 1 : 0), output.shape->end());
  return std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }) ? std::optional(shape)
                                                                            : std::nullopt;
}

// The most classes that an output can tell apart. None if the model leaves that open, or gives the classes'
// own numbers, which may be any.
std::optional<int64_t> mostClasses(const std::vector<Port>& outputs) {
  std::optional<int64_t> most;
  for (const Port& output : outputs) {
    const std::optional<Shape> shape = itemShapeOf(output);
    if (!isFloat(output.type) || !shape) return std::nullopt;
    most = std::max<int64_t>(most.value_or(0), 2);  // a single score tells two apart
    for (const int64_t size : *shape) most = std::max(*most, size);
  }
  return most;
}

// As measurements or flags, as a class for each position, or as the two ends of an answer.
bool mayTakeNumbers(const Model& model, int64_t count) {
  if (givesNumbers(model, count) || (count == 2 && model.outputs.size() > 1)) return true;
  return std::ranges::any_of(model.outputs, [&](const Port& output) {
    const std::optional<Shape> shape = itemShapeOf(output);
    return !shape || (shape->size() > 1 && count > 1);
  });
}

bool isOneHot(const Label& label) {
  const auto* row = std::get_if<Numbers>(&label);
  return row && row->size() > 1 && std::ranges::count(*row, 1.0) == 1 &&
         std::ranges::count(*row, 0.0) == std::ssize(*row) - 1;
}

// Two whole values, such as −1 and 1, are classes under other numbers.
bool mayBeMeasured(const Numbers& numbers) {
  return std::set(numbers.begin(), numbers.end()).size() > 2 ||
         std::ranges::any_of(numbers, [](double x) { return x != std::floor(x); });
}

std::optional<Misfit> misfitOfClasses(const Labels& labels, const Model& model) {
  const std::optional<int64_t> classes = mostClasses(model.outputs);
  const auto beyond = std::ranges::find_if(labels, [&](const Label& label) {
    return classes && std::ranges::any_of(numbersIn({&label, 1}),
                                          [&](double x) { return x >= static_cast<double>(*classes); });
  });
  if (beyond == labels.end()) return {};
  const auto [least, greatest] = std::ranges::minmax(numbersIn(labels));
  const auto namesScores = [](const Port& output) { return mentions(output.name, "logit prob score class"); };
  return Misfit{
      static_cast<size_t>(beyond - labels.begin()),
      fmt::format("run from {} to {}, and the model has only the classes 0 to {}.{}", least, greatest,
                  *classes - 1,
                  least > 0 && greatest == static_cast<double>(*classes) ? " Count them from 0." : ""),
      std::ranges::any_of(model.outputs, namesScores)};
}

std::optional<Misfit> misfitOfNumbers(const Labels& labels, const Model& model) {
  const Numbers all = numbersIn(labels);
  if (all.size() == labels.size() && !(mayTakeNumbers(model, 1) && mayBeMeasured(all))) {
    const auto odd = std::ranges::find_if(all, [](double x) { return x < 0 || x != std::floor(x); });
    if (odd == all.end()) return {};
    return Misfit{static_cast<size_t>(odd - all.begin()),
                  fmt::format("hold {}, which is no class number. Classes count from 0.", *odd), true};
  }
  for (size_t i = 0; i < labels.size(); ++i) {
    const Numbers own = numbersIn({&labels[i], 1});
    if (!std::ranges::all_of(own, [](double x) { return std::isfinite(x); }))
      return Misfit{i, "hold NaN or an infinite value.", true};
    if (mayTakeNumbers(model, std::ssize(own))) continue;
    return Misfit{i,
                  fmt::format("hold {} for a sample, and no output of the model has so many.",
                              counted(std::ssize(own), "number")),
                  true};
  }
  return {};
}

}  // namespace

bool givesNumbers(const Model& model, int64_t count) {
  return std::ranges::any_of(model.outputs, [&](const Port& output) {
    const std::optional<Shape> shape = itemShapeOf(output);
    return isFloat(output.type) && shape && elementCount(*shape) == count;
  });
}

bool mayDetect(const Model& model) {
  return std::ranges::any_of(model.outputs, [](const Port& output) {
    const size_t rank = output.shape ? output.shape->size() : 3;
    return isFloat(output.type) && !mentions(output.name, "hidden embed") &&
           (rank == 3 || (rank > 1 && output.shape->back() >= 4 && output.shape->back() <= 7));
  });
}

bool mayHaveClasses(const Model& model, int64_t count) {
  if (const int64_t named = ClassNames(model).count(); named > 0) return named == count;
  bool isKnown = false;
  for (const Port& output : model.outputs) {
    const std::optional<int64_t> classes = mostClasses({output});
    if (classes == count) return true;
    isKnown = isKnown || classes;
  }
  return !isKnown;
}

std::optional<Misfit> fitLabels(Labels& labels, const Model& model) {
  if (std::ranges::all_of(labels, isOneHot)) {
    for (Label& label : labels) {
      const auto& row = std::get<Numbers>(label);
      label = int64_t{std::ranges::find(row, 1.0) - row.begin()};
    }
  }
  const LabelKind kind = kindOfLabels(labels);
  if (kind == LabelKind::None || kind >= LabelKind::Text) return {};
  if (kind != LabelKind::Class && kind != LabelKind::Lists) return misfitOfNumbers(labels, model);
  std::optional<Misfit> misfit = misfitOfClasses(labels, model);
  if (!misfit || kind != LabelKind::Class || !givesNumbers(model, 1) || !mayBeMeasured(numbersIn(labels)))
    return misfit;
  for (Label& label : labels) label = numbersIn({&label, 1});
  return {};
}

}  // namespace quantscope
