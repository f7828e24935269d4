#pragma once

#include "core/model/model.h"

namespace quantscope {

// How an input holds an image. A side of -1 is open.
struct ImageLayout {
  enum class Order { ChannelsFirst, ChannelsLast, NoChannels, Flat };

  Order order;
  int64_t channels;
  int64_t height;
  int64_t width;
};

bool isChannelCount(int64_t size);

// Of the model's one input of data. None if it has several, or if that one takes no image.
std::optional<ImageLayout> imageLayoutOf(const std::vector<Port>& inputs);
ImageLayout requireImageLayout(const std::vector<Port>& inputs);  // throws InputError that says why not

}  // namespace quantscope
