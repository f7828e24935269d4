#pragma once

#include <QImage>

#include "core/data/readers.h"

namespace quantscope {

// What readImage() makes its sample of: upright, resized, cropped, and grey if the model wants that.
QImage imageAsFed(const std::filesystem::path& path, const ReadRequest& request);

}  // namespace quantscope
