#include "core/data/cut.h"

#include <array>

namespace quantscope {
namespace {

// A stored sample as the wanted shape holds it.
struct Fit {
  Shape shape;
  std::vector<int64_t> axes;
};

using Fitter = std::optional<Fit> (*)(const Shape& stored, const Shape& wanted);

std::optional<Fit> asStored(const Shape& stored, const Shape& wanted) {
  if (!fitsShape(stored, wanted)) return std::nullopt;
  return Fit{stored};
}

std::optional<Fit> withUnitAxes(const Shape& stored, const Shape& wanted) {
  Shape sizes = stored;
  Shape slots = wanted;
  std::erase(sizes, 1);
  std::erase(slots, 1);
  if (!fitsShape(sizes, slots)) return std::nullopt;
  Fit fit{wanted};
  auto next = sizes.begin();
  for (int64_t& size : fit.shape) {
    if (size != 1) size = *next++;
  }
  return fit;
}

// One flat sample, for a shape with at most this many open dimensions.
template <int kOpen>
std::optional<Fit> unflattened(const Shape& stored, const Shape& wanted) {
  if (stored.size() != 1 || std::ranges::count(wanted, -1) > kOpen) return std::nullopt;
  int64_t rest = stored.front();
  for (const int64_t size : wanted) {
    if (size == 0 || (size > 0 && rest % size != 0)) return std::nullopt;
    if (size > 0) rest /= size;
  }
  Fit fit{wanted};
  const auto open = std::ranges::find(fit.shape, -1);
  if (open == fit.shape.end()) return rest == 1 ? std::optional(fit) : std::nullopt;
  *open = rest;
  return fit;
}

// One image with its colours on the other side, for a shape that takes them first or last.
std::optional<Fit> withChannelsMoved(const Shape& stored, const Shape& wanted) {
  if (stored.size() != 3 || wanted.size() != 3) return std::nullopt;
  const auto isColours = [](int64_t size) { return size == 3 || size == 4; };
  Fit first{{stored[2], stored[0], stored[1]}, {2, 0, 1}};
  Fit last{{stored[1], stored[2], stored[0]}, {1, 2, 0}};
  if (isColours(wanted.front()) && fitsShape(first.shape, wanted)) return first;
  if (isColours(wanted.back()) && fitsShape(last.shape, wanted)) return last;
  return std::nullopt;
}

struct Reading {
  bool countsSamples;  // axis 0 of the array does
  bool isRow;
};

std::vector<Reading> readingsOf(Holds holds) {
  if (holds == Holds::OneFeed) return {{false, false}, {false, true}};
  if (holds == Holds::OneSample) return {{false, true}, {false, false}};
  return {{true, true}, {true, false}, {false, true}, {false, false}};
}

std::optional<Cut> tryCut(const Shape& array, const Shape& wanted, Reading reading, Fitter fitter) {
  if (reading.countsSamples && (array.empty() || array.front() == 0)) return std::nullopt;
  if (reading.isRow && (wanted.empty() || wanted.front() == 0)) return std::nullopt;
  const Shape stored(array.begin() + (reading.countsSamples ? 1 : 0), array.end());
  auto fit = fitter(stored, {wanted.begin() + (reading.isRow ? 1 : 0), wanted.end()});
  if (!fit) return std::nullopt;
  if (reading.isRow) fit->shape.insert(fit->shape.begin(), 1);
  return Cut{reading.countsSamples ? array.front() : 1, stored, fit->axes, fit->shape, reading.isRow};
}

}  // namespace

bool fitsShape(const Shape& shape, const Shape& wanted) {
  return std::ranges::equal(shape, wanted,
                            [](int64_t size, int64_t slot) { return slot < 0 || size == slot; });
}

std::optional<Cut> findCut(const Shape& array, const std::optional<Shape>& wanted, Holds holds,
                           bool flatRows) {
  const Shape slots = wanted.value_or(Shape(array.size(), -1));
  std::vector<Reading> readings = readingsOf(holds);
  // A table's rows are its samples, whatever else would fit.
  if (flatRows) std::erase_if(readings, [](Reading reading) { return !reading.countsSamples; });
  const std::array<Fitter, 4> fitters{asStored, withUnitAxes, flatRows ? unflattened<1> : unflattened<0>,
                                      withChannelsMoved};
  for (const Fitter fitter : fitters) {
    for (const Reading reading : readings) {
      // A sample that is too long must not pass as a batch of several.
      const bool opensBatch = !reading.isRow && !slots.empty() && slots.front() < 0;
      if (fitter != asStored && opensBatch) continue;
      if (auto cut = tryCut(array, slots, reading, fitter)) return cut;
    }
  }
  return std::nullopt;
}

}  // namespace quantscope
