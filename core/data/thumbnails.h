#pragma once

#include "core/data/samples.h"

namespace quantscope {

struct Thumbnails {
  std::vector<Thumbnail> samples;
  std::string preprocessing;
};

// A few of `settings.samples`, spread over all, as the model will get them. Only these are prepared. Throws
// InputError.
Thumbnails thumbnailsOf(DataSettings settings, const Model& model, int64_t count,
                        const Progress& progress = {});

// The first input that is laid out as an image, from black at its least value to white at its greatest; empty
// if there is none.
Tensor pictureAmong(const Feed& feed);

}  // namespace quantscope
