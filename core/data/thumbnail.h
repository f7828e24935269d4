#pragma once

#include <QImage>

#include "core/data/samples.h"

namespace quantscope {

// The first image of `settings.samples` as the model will see it, before mean and deviation.
// Null if the samples are no images. Throws InputError.
QImage firstImageAsFed(const DataSettings& settings, const std::vector<Port>& inputs);

}  // namespace quantscope
