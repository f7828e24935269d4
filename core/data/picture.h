#pragma once

#include <filesystem>
#include <memory>

#include "core/plan/data_settings.h"

namespace quantscope {

// An upright image, which libvips decodes and resizes. The library is loaded on first use, because it brings
// a hundred others with it. Throws InputError, without the file's name.
class Picture {
 public:
  explicit Picture(const std::filesystem::path& path);

  ImageSize size() const;
  // With the antialiasing and the pixel centres of Pillow.
  Picture resized(ImageSize size, Interpolation interpolation) const;
  // Float32 height×width×4: red, green, blue and alpha from 0 to 1, rounded to the levels that the file has.
  Tensor pixels() const;

 private:
  std::shared_ptr<void> image_;
  double white_ = 255;
};

}  // namespace quantscope
