#include "core/data/image_reader.h"

#include <fmt/format.h>

#include <QBuffer>
#include <QImageReader>
#include <array>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

// How an input holds an image. A side of -1 is open.
struct ImageLayout {
  enum class Order { ChannelsFirst, ChannelsLast, NoChannels, Flat };

  Order order;
  int64_t channels;
  int64_t height;
  int64_t width;
};

bool isChannelCount(int64_t size) {
  return size == 1 || size == 3 || size == 4;
}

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

ImageLayout layoutOf(const std::vector<Port>& inputs) {
  if (inputs.size() != 1) {
    throw InputError(fmt::format(
        "An image feeds one input, and the model has {}. Save an .npz file with an array for each.",
        inputs.size()));
  }
  const auto layout = layoutOf(inputs.front().shape.value_or(Shape{-1, 3, -1, -1}));
  const auto isSide = [](int64_t side) { return side != 0 && side <= kLongestImageSide; };
  if (!layout || !isSide(layout->height) || !isSide(layout->width)) {
    throw InputError(
        fmt::format("The model wants \"{}\" as {}, which is no image of 1, 3 or 4 channels. Save the "
                    "samples as an .npz file.",
                    inputs.front().name, describe(inputs.front())));
  }
  return *layout;
}

QImage decode(const std::filesystem::path& path) {
  const ByteSource bytes = fileBytes(path);
  checkSampleFits(static_cast<double>(bytes.size));
  QByteArray content(bytes.size, Qt::Uninitialized);
  bytes.read(0, {content.data(), static_cast<size_t>(content.size())});
  QBuffer buffer(&content);
  QImageReader reader(&buffer);
  reader.setAutoTransform(true);
  QImage image = reader.read();
  if (image.isNull()) {
    throw InputError(
        fmt::format("The image is damaged, too large or of an unknown kind ({}). Replace or remove it.",
                    reader.errorString().toStdString()));
  }
  return image;
}

// The size before cropping.
QSize resizedSize(QSize size, const ImageSettings& settings, const ImageLayout& layout) {
  const auto scaledBy = [&](int64_t wanted, int side) {
    const auto scale = [&](int length) {
      return static_cast<int>(std::clamp<int64_t>(length * wanted / side, 1, INT32_MAX));
    };
    return QSize(scale(size.width()), scale(size.height()));
  };
  if (const auto& resize = settings.resize) {
    if (resize->height > 0) return {resize->width, resize->height};
    return scaledBy(resize->width, std::min(size.width(), size.height()));
  }
  if (settings.crop) return size;
  if (layout.height > 0 && layout.width > 0)
    return {static_cast<int>(layout.width), static_cast<int>(layout.height)};
  if (layout.height > 0) return scaledBy(layout.height, size.height());
  return layout.width > 0 ? scaledBy(layout.width, size.width()) : size;
}

QSize croppedSize(QSize size, const ImageSettings& settings, const ImageLayout& layout) {
  if (const auto& crop = settings.crop) return {crop->width, crop->height > 0 ? crop->height : crop->width};
  if (settings.resize && settings.resize->height > 0) return size;
  return {layout.width > 0 ? static_cast<int>(layout.width) : size.width(),
          layout.height > 0 ? static_cast<int>(layout.height) : size.height()};
}

QImage fitted(QImage image, const ImageSettings& settings, const ImageLayout& layout) {
  const QSize resized = resizedSize(image.size(), settings, layout);
  const QSize cropped = croppedSize(resized, settings, layout);
  if ((layout.width > 0 && cropped.width() != layout.width) ||
      (layout.height > 0 && cropped.height() != layout.height)) {
    throw InputError(fmt::format(
        "The model wants images of {} (width first), and the settings make them {}. Change the "
        "resize or the crop.",
        formatShape({layout.width, layout.height}), formatShape({cropped.width(), cropped.height()})));
  }
  for (const QSize size : {resized, cropped}) checkSampleFits(16.0 * size.width() * size.height());
  // Alpha goes before scaling, which would blend it into the colours.
  const bool deep = image.depth() > 32 || image.format() == QImage::Format_Grayscale16;
  image.convertTo(deep ? QImage::Format_RGBA64 : QImage::Format_ARGB32);
  if (layout.channels < 4) image.convertTo(deep ? QImage::Format_RGBX64 : QImage::Format_RGB32);
  if (resized != image.size()) image = image.scaled(resized, Qt::IgnoreAspectRatio, Qt::SmoothTransformation);
  if (cropped != resized) {
    const auto margin = [](int whole, int part) {
      return static_cast<int>(std::lrint((whole - part) / 2.0));
    };
    image = image.copy(
        {QPoint(margin(resized.width(), cropped.width()), margin(resized.height(), cropped.height())),
         cropped});
  }
  image.convertTo(QImage::Format_RGBA64);
  if (image.isNull()) throw InputError("There is not enough memory to resize the image.");
  return image;
}

// From 0 to 1, in the order that the model takes. Grey is ITU-R BT.601 luma, as in Pillow and OpenCV.
std::array<double, 4> channelsOf(QRgba64 pixel, const ImageLayout& layout, bool bgr) {
  constexpr double kWhite = 65535;
  if (layout.channels == 1)
    return {(299 * pixel.red() + 587 * pixel.green() + 114 * pixel.blue()) / (1000 * kWhite)};
  std::array values{pixel.red() / kWhite, pixel.green() / kWhite, pixel.blue() / kWhite,
                    pixel.alpha() / kWhite};
  if (bgr) std::swap(values[0], values[2]);
  return values;
}

std::array<double, 4> forEachChannel(const std::vector<float>& given, double fallback, int64_t channels,
                                     std::string_view what) {
  if (given.size() > 1 && std::ssize(given) != channels) {
    throw InputError(fmt::format(
        "The {} has {} values, and the model wants images of {}. Give one value, or one for each channel.",
        what, given.size(), counted(channels, "channel")));
  }
  std::array<double, 4> values{};
  values.fill(given.empty() ? fallback : given.front());
  std::ranges::copy(given, values.begin());
  return values;
}

// A channel's value becomes (value - mean) / deviation.
struct Normalization {
  std::array<double, 4> mean;
  std::array<double, 4> deviation;
};

Normalization normalizationFor(ElementType type, const ImageSettings& settings, int64_t channels) {
  if (!isFloat(type)) {
    const float middle = type == ElementType::Int8 ? 128.0f / 255 : 0;
    return {forEachChannel({}, middle, channels, ""), forEachChannel({}, 1.0 / 255, channels, "")};
  }
  const Normalization result{forEachChannel(settings.mean, 0, channels, "mean"),
                             forEachChannel(settings.deviation, 1, channels, "deviation")};
  if (std::ranges::count(result.deviation, 0.0) > 0)
    throw InputError("The deviation divides each pixel, so it cannot be 0.");
  if (std::ranges::max(result.mean) > 1) {
    throw InputError(
        "Pixels are scaled to 0..1, and the mean is over 1. Divide the mean and the deviation by 255.");
  }
  return result;
}

Tensor pixelsOf(const QImage& image, const ImageLayout& layout, const Normalization& normalization,
                bool bgr) {
  using enum ImageLayout::Order;
  const int64_t height = image.height();
  const int64_t width = image.width();
  const int64_t channels = layout.channels;
  Shape shape{height, width};
  if (layout.order == ChannelsFirst) shape = {channels, height, width};
  if (layout.order == ChannelsLast) shape = {height, width, channels};
  if (layout.order == Flat) shape = {height * width};
  const int64_t pixelStride = layout.order == ChannelsLast ? channels : 1;
  const int64_t channelStride = layout.order == ChannelsLast ? 1 : height * width;

  Tensor tensor(ElementType::Float32, shape);
  const std::span<float> values = tensor.fill<float>();
  for (int y = 0; y < height; ++y) {
    const auto* line = reinterpret_cast<const QRgba64*>(image.constScanLine(y));
    for (int64_t x = 0; x < width; ++x) {
      const auto pixel = channelsOf(line[x], layout, bgr);
      for (int64_t c = 0; c < channels; ++c) {
        values[(y * width + x) * pixelStride + c * channelStride] =
            static_cast<float>((pixel[c] - normalization.mean[c]) / normalization.deviation[c]);
      }
    }
  }
  return tensor;
}

std::vector<std::string> notesFor(const ImageSettings& settings, const ImageLayout& layout,
                                  ElementType type) {
  std::vector<std::string> notes;
  const bool normalizes = !settings.mean.empty() || !settings.deviation.empty();
  if (!isFloat(type) && normalizes)
    notes.emplace_back("The model takes whole pixel values, so mean and deviation were not applied.");
  if (isFloat(type) && !normalizes)
    notes.emplace_back("Pixels were scaled to 0..1, with no mean or deviation.");
  if (layout.height < 0 && layout.width < 0 && !settings.resize && !settings.crop) {
    notes.emplace_back("The model takes any size, so each image keeps its own.");
  }
  return notes;
}

}  // namespace

SampleFile readImage(const std::filesystem::path& path, const ReadRequest& request) {
  const ImageLayout layout = layoutOf(request.inputs);
  const Port& input = request.inputs.front();
  const Normalization normalization = normalizationFor(input.type, request.images, layout.channels);
  const Tensor pixels =
      pixelsOf(fitted(decode(path), request.images, layout), layout, normalization, request.images.bgr);
  Array array = arrayOf(convert(pixels, input.type));
  if (!input.shape) array.shape.insert(array.shape.begin(), 1);
  return {.arrays = {namedArray(input.name, array)}, .notes = notesFor(request.images, layout, input.type)};
}

QImage imageAsFed(const std::filesystem::path& path, const ReadRequest& request) {
  const ImageLayout layout = layoutOf(request.inputs);
  QImage image = fitted(decode(path), request.images, layout).convertToFormat(QImage::Format_ARGB32);
  if (layout.channels > 1) return image;
  for (int y = 0; y < image.height(); ++y) {
    for (QRgb& pixel : std::span(reinterpret_cast<QRgb*>(image.scanLine(y)), image.width())) {
      const auto grey =
          static_cast<int>(std::lrint(255 * channelsOf(QRgba64::fromArgb32(pixel), layout, false)[0]));
      pixel = qRgb(grey, grey, grey);
    }
  }
  return image;
}

}  // namespace quantscope
