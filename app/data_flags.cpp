#include "app/data_flags.h"

#include "app/options.h"
#include "core/base/python.h"
#include "core/plan/overlay.h"

namespace quantscope::cli {

void addDataOptions(Options& options, DataFlags& flags, bool measures) {
  DataSettings& data = flags.given;
  options.group("DATA");
  options.set(
      "--samples", "PATH",
      "Real inputs: arrays, tables, text, images or recordings, a folder that holds them, or a data.yaml",
      data.samples, parsePath);
  if (measures) {
    options.set("--eval", "PATH", "Other samples, only to measure on (default: --samples)", data.evaluation,
                parsePath);
    options.set("--labels", "FILE",
                "Of the evaluation samples: classes, numbers or texts in .npy or a table; COCO's JSON; or a "
                "folder of YOLO's",
                data.labels, parsePath);
  }
  options.value("--input-shape", "NAME=SHAPE",
                "Fix an input's open dimensions, as in x=1x3x224x224. Repeatable",
                [&data](std::string_view text) {
                  auto [name, shape] = parseInputShape(text);
                  data.inputShapes[name] = std::move(shape);
                });
  options.set("--max-samples", "N", "Use at most N samples of each path, spread evenly", data.maxSamples,
              parseSampleLimit);
  if (measures) {
    options.set("--max-eval-samples", "N", "The same for evaluation alone (default: --max-samples)",
                data.maxEvaluationSamples, parseSampleLimit);
  }
  options.group("TEXT AND RECORDINGS");
  options.value(
      "--text-column", "NAME", "The column or JSON key that holds the text. Twice, or A,B, for pairs",
      [&data](std::string_view text) {
        const std::string earlier = data.textColumns.empty() ? "" : spelledColumns(data.textColumns) + ",";
        data.textColumns = parseTextColumns(earlier + std::string(text));
      });
  options.set("--sequence-length", "N", "The tokens of a passage (default 256), or the most of a sentence",
              data.sequenceLength, parseSequenceLength);
  options.set("--sample-rate", "HZ", "What a model without a feature extractor takes (default 16000)",
              data.sampleRate, parseSampleRate);
  options.value("--python", "PATH", "The Python that has the model's tokenizer or processor",
                [](std::string_view path) { choosePython(parsePath(path)); });
  options.group("IMAGES");
  options.set("--image-preset", "NAME", "imagenet: its resize, crop, mean and deviation", flags.imagePreset,
              imagePreset);
  options.set("--resize", "SIZE", "The shorter side, or WIDTHxHEIGHT (default: the model's size)",
              data.images.resize, parseImageSize);
  options.set("--crop", "SIZE", "Then cut out the centre: SIDE or WIDTHxHEIGHT", data.images.crop,
              parseImageSize);
  options.set("--interpolation", "KIND", "bilinear (default) or bicubic", data.images.interpolation,
              parseInterpolation);
  options.set("--mean", "R,G,B", "Subtract this from pixels scaled to 0..1", data.images.mean,
              parseChannelValues);
  options.set("--std", "R,G,B", "Then divide by this", data.images.deviation, parseChannelValues);
  options.flag("--bgr", "Feed channels as blue, green, red", data.images.bgr);
  options.flag("--ignore-preprocessor", "Take no image recipe from the model or its folder",
               data.images.ignoresPreprocessor);
}

DataSettings overlayData(DataSettings remembered, const DataFlags& flags) {
  if (flags.imagePreset) {
    const bool ignoresPreprocessor = remembered.images.ignoresPreprocessor;
    remembered.images = *flags.imagePreset;
    remembered.images.ignoresPreprocessor = ignoresPreprocessor;
  }
  return overlaid(std::move(remembered), flags.given);
}

}  // namespace quantscope::cli
