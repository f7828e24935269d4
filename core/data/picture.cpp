#include "core/data/picture.h"

#include <fmt/format.h>
#include <vips/vips.h>

#include <QLibrary>
#include <array>
#include <cmath>

#include "core/base/error.h"
#include "core/base/parse.h"
#include "core/data/byte_source.h"

// A function of libvips or GLib, with the type that its header gives it.
#define VIPS(function) reinterpret_cast<decltype(&(function))>(library().resolve(#function))

namespace quantscope {
namespace {

// Before a greater reduction, pixels are averaged in boxes, since a kernel's size is limited.
constexpr double kGreatestExactReduction = 64;

QLibrary& startLibrary() {
  static QLibrary vips("vips", 42);
  if (!vips.load())
    throw InputError("Images are read with libvips, which is missing. Install it: apt install libvips42");
  const auto library = []() -> QLibrary& { return vips; };
  const GLogFunc ignore = [](const char*, GLogLevelFlags, const char*, void*) {};
  VIPS(g_log_set_handler)("VIPS", static_cast<GLogLevelFlags>(G_LOG_LEVEL_MASK), ignore, nullptr);
  if (VIPS(vips_init)("quantscope") != 0) throw Error("libvips could not be started.");
  // Samples are read side by side already, and never twice in a row.
  VIPS(vips_concurrency_set)(1);
  VIPS(vips_cache_set_max)(0);
  return vips;
}

QLibrary& library() {
  static QLibrary& started = startLibrary();
  return started;
}

[[noreturn]] void refuse() {
  const std::unique_ptr<char, void (*)(void*)> said(VIPS(vips_error_buffer_copy)(), VIPS(g_free));
  const std::string_view first = split(said.get(), "\n").front();
  const std::string_view cause = trimmed(first.substr(first.find(':') + 1));
  throw InputError(
      fmt::format("The image is truncated, damaged or of an unknown kind{}. Replace or remove it.",
                  cause.empty() ? "" : fmt::format(" ({})", cause)));
}

using Image = std::shared_ptr<void>;

Image owned(void* object) {
  if (!object) refuse();
  return {object, VIPS(g_object_unref)};
}

VipsImage* of(const Image& image) {
  return static_cast<VipsImage*>(image.get());
}

// Calls an operation from one image to another. Its optional arguments follow in pairs.
template <class Operation, class... Arguments>
Image apply(Operation operation, const Image& image, Arguments... arguments) {
  VipsImage* result = nullptr;
  if (operation(of(image), &result, arguments..., nullptr) != 0) refuse();
  return owned(result);
}

Image roundedToBytes(const Image& image) {
  const Image bytes = apply(VIPS(vips_cast), apply(VIPS(vips_linear1), image, 1.0, 0.5), VIPS_FORMAT_UCHAR);
  return apply(VIPS(vips_cast), bytes, VIPS_FORMAT_FLOAT);
}

// Pillow ignores colour profiles, and so takes CMYK as it is printed on white.
std::array<float, 4> rgbaOf(std::span<const float> bands, bool isCmyk) {
  if (isCmyk)
    return {(1 - bands[0]) * (1 - bands[3]), (1 - bands[1]) * (1 - bands[3]), (1 - bands[2]) * (1 - bands[3]),
            1};
  if (bands.size() < 3) return {bands[0], bands[0], bands[0], bands.size() == 2 ? bands[1] : 1};
  return {bands[0], bands[1], bands[2], bands.size() > 3 ? bands[3] : 1};
}

}  // namespace

Picture::Picture(const std::filesystem::path& path) {
  const ByteSource bytes = fileBytes(path);
  checkSampleFits(static_cast<double>(bytes.size));
  const std::string content = bytes.text(0, bytes.size);
  if (content.empty()) throw InputError("The file is empty.");
  const Image source = owned(VIPS(vips_source_new_from_memory)(content.data(), content.size()));
  Image image =
      owned(VIPS(vips_image_new_from_source)(static_cast<VipsSource*>(source.get()), "", "access",
                                             VIPS_ACCESS_SEQUENTIAL, "fail_on", VIPS_FAIL_ON_ERROR, nullptr));
  checkSampleFits(2.0 * of(image)->Bands * of(image)->Xsize * of(image)->Ysize);
  if (of(image)->Type == VIPS_INTERPRETATION_LABQ || of(image)->Type == VIPS_INTERPRETATION_LABS)
    image = apply(VIPS(vips_colourspace), image, VIPS_INTERPRETATION_sRGB);
  // Decoded now, while its bytes are at hand.
  const Image decoded = owned(VIPS(vips_image_new_memory)());
  if (VIPS(vips_image_write)(of(image), of(decoded)) != 0) refuse();
  const VipsBandFormat format = of(decoded)->BandFmt;
  white_ = format == VIPS_FORMAT_UCHAR                                   ? 255
           : format == VIPS_FORMAT_FLOAT || format == VIPS_FORMAT_DOUBLE ? 1
                                                                         : 65535;
  image_ = apply(VIPS(vips_cast), apply(VIPS(vips_autorot), decoded), VIPS_FORMAT_FLOAT);
}

ImageSize Picture::size() const {
  return {of(image_)->Xsize, of(image_)->Ysize};
}

Picture Picture::resized(ImageSize size, Interpolation interpolation) const {
  const bool cubic = interpolation == Interpolation::Bicubic;
  const auto ratio = [](int from, int to) { return std::max(1.0, static_cast<double>(from) / to); };
  Picture result = *this;
  if (size == this->size()) return result;
  const auto reduce = [&](double across, double down) {
    result.image_ = apply(VIPS(vips_reduce), result.image_, across, down, "kernel",
                          cubic ? VIPS_KERNEL_CUBIC : VIPS_KERNEL_LINEAR, "gap", kGreatestExactReduction);
  };
  reduce(ratio(of(image_)->Xsize, size.width), 1);
  if (white_ == 255) result.image_ = roundedToBytes(result.image_);  // as Pillow does between the two axes
  reduce(1, ratio(of(image_)->Ysize, size.height));
  if (size == result.size()) return result;

  // vips_resize() would enlarge from the pixels' corners, and so shift the image.
  const double across = ratio(size.width, result.size().width);
  const double down = ratio(size.height, result.size().height);
  const Image interpolator = owned(VIPS(vips_interpolate_new)(cubic ? "bicubic" : "bilinear"));
  const std::array sides{0, 0, size.width, size.height};
  const std::unique_ptr<VipsArea, void (*)(VipsArea*)> area(
      &VIPS(vips_array_int_new)(sides.data(), sides.size())->area, VIPS(vips_area_unref));
  result.image_ = apply(VIPS(vips_affine), result.image_, across, 0.0, 0.0, down, "interpolate",
                        interpolator.get(), "odx", (across - 1) / 2, "ody", (down - 1) / 2, "oarea",
                        area.get(), "extend", VIPS_EXTEND_COPY, "premultiplied", TRUE);
  return result;
}

Tensor Picture::pixels() const {
  const VipsImage& image = *of(image_);
  size_t bytes = 0;
  const std::unique_ptr<void, void (*)(void*)> memory(VIPS(vips_image_write_to_memory)(of(image_), &bytes),
                                                      VIPS(g_free));
  if (!memory) refuse();
  const std::span bands(static_cast<float*>(memory.get()), bytes / sizeof(float));
  if (const auto white = static_cast<float>(white_); white > 1) {
    for (float& value : bands) value = std::clamp(std::rint(value), 0.0f, white) / white;
  }
  const bool isCmyk = image.Type == VIPS_INTERPRETATION_CMYK && image.Bands >= 4;
  Tensor tensor(ElementType::Float32, {image.Ysize, image.Xsize, 4});
  auto next = tensor.fill<float>().begin();
  for (size_t at = 0; at < bands.size(); at += image.Bands)
    next = std::ranges::copy(rgbaOf(bands.subspan(at, image.Bands), isCmyk), next).out;
  return tensor;
}

}  // namespace quantscope
