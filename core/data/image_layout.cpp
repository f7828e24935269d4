#include "core/data/image_layout.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/data/input_roles.h"
#include "core/plan/data_settings.h"

namespace quantscope {
namespace {

std::optional<ImageLayout> layoutOf(const Shape& shape) {
  using enum ImageLayout::Order;
  if (shape.size() == 2) {
    const int64_t side =
        std::llround(std::sqrt(static_cast<double>(std::clamp<int64_t>(shape[1], 0, INT32_MAX))));
    if (shape[0] <= 1 && side > 1 && side * side == shape[1]) return ImageLayout{Flat, 1, side, side};
    return ImageLayout{NoChannels, 1, shape[0], shape[1]};
  }
  if (shape.size() != 3 && shape.size() != 4) return std::nullopt;
  const auto [a, b, c] = std::tuple(shape.end()[-3], shape.end()[-2], shape.end()[-1]);
  if (isChannelCount(a) && (shape.size() == 4 || a == 3)) return ImageLayout{ChannelsFirst, a, b, c};
  if (isChannelCount(c)) return ImageLayout{ChannelsLast, c, a, b};
  if (shape.size() == 3) return ImageLayout{NoChannels, 1, b, c};
  if (a < 0) return ImageLayout{ChannelsFirst, 3, b, c};
  if (c < 0) return ImageLayout{ChannelsLast, 3, a, b};
  return std::nullopt;
}

}  // namespace

bool isChannelCount(int64_t size) {
  return size == 1 || size == 3 || size == 4;
}

std::optional<ImageLayout> imageLayoutOf(const std::vector<Port>& inputs) {
  const std::vector<Port> data = dataInputs(inputs);
  if (data.size() != 1) return std::nullopt;
  const auto layout = layoutOf(data.front().shape.value_or(Shape{-1, 3, -1, -1}));
  const auto isSide = [](int64_t side) { return side != 0 && side <= kLongestImageSide; };
  return layout && isSide(layout->height) && isSide(layout->width) ? layout : std::nullopt;
}

ImageLayout requireImageLayout(const std::vector<Port>& inputs) {
  if (const auto layout = imageLayoutOf(inputs)) return *layout;
  const std::vector<Port> data = dataInputs(inputs);
  if (data.size() != 1) {
    throw InputError(
        fmt::format("An image feeds one input, and the model has {}. Save an .npz file with an array for "
                    "each, or keep the feeds of your own program with `quantscope record`.",
                    data.size()));
  }
  throw InputError(
      fmt::format("The model wants \"{}\" as {}, which is no image of 1, 3 or 4 channels. Save the "
                  "samples as an .npz file.",
                  data.front().name, describe(data.front())));
}

}  // namespace quantscope
