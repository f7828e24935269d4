#include <QProcess>
#include <QScopeGuard>
#include <cstring>

#include "core/base/python.h"
#include "tests/data/sample_files.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

namespace {

// Each subfolder's processor on each picture, as float32 behind the height and the width.
constexpr const char* kLibraryScript = R"(
import pathlib, numpy, PIL.Image, transformers
for settings in pathlib.Path().glob("*/preprocessor_config.json"):
    processor = transformers.AutoImageProcessor.from_pretrained(settings.parent, use_fast=False)
    for file in pathlib.Path().glob("*.ppm"):
        pixels = processor(PIL.Image.open(file), return_tensors="np")["pixel_values"]
        numpy.append(pixels.shape[2:], pixels).astype("f").tofile(settings.parent / file.stem)
)";

struct ProcessorCase {
  const char* name;
  const char* settings;
  bool runsInPython = false;
};

const std::vector<ProcessorCase> kProcessorCases{
    {"ViT", ""},
    {"ViT", R"(, "size": 20, "resample": 1, "image_mean": [0.1, 0.2, 0.3], "do_rescale": false)"},
    {"Siglip", ""},
    {"DeiT", ""},
    {"DeiT", R"(, "size": 25, "crop_size": 22, "do_center_crop": true)"},
    {"CLIP", ""},
    {"CLIP", R"(, "size": 18, "crop_size": {"height": 21, "width": 15})"},
    {"Bit", R"(, "size": {"shortest_edge": 24}, "crop_size": 21)"},
    {"MobileNetV2", ""},
    {"ConvNext", ""},
    {"ConvNext", R"(, "size": 21, "resample": 3)"},
    {"Segformer", ""},
    {"RTDetr", ""},
    {"Detr", ""},
    {"Detr", R"(, "size": 28, "max_size": 47)"},
    {"Detr", R"(, "size": {"height": 20, "width": 30})"},
    {"Detr", R"(, "size": {"max_height": 20, "max_width": 30})", true},
    {"MobileViT", R"(, "size": 24, "crop_size": 20)", true},
    {"EfficientNet", R"(, "size": 20)", true},
};

std::string noisePicture(int width, int height) {
  std::string bytes = "P6 " + std::to_string(width) + " " + std::to_string(height) + " 255\n";
  for (int i = 0; i < 3 * width * height; ++i) bytes += static_cast<char>(fingerprint(i));
  return bytes;
}

// Red counts the columns from 0, and green the rows.
std::string rampPicture(int width, int height) {
  std::string bytes = "P6 " + std::to_string(width) + " " + std::to_string(height) + " 255\n";
  for (int i = 0; i < width * height; ++i)
    bytes += {static_cast<char>(i % width), static_cast<char>(i / width), '\0'};
  return bytes;
}

const std::vector<Port> kAnyPicture{input({-1, 3, -1, -1})};

}  // namespace

class ImageRecipesTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void everyClassFeedsWhatTransformersMakes() {
    const Scratch folder;
    put(folder / "wide.ppm", noisePicture(50, 37));
    put(folder / "tall.ppm", noisePicture(31, 97));
    for (size_t i = 0; i < kProcessorCases.size(); ++i) {
      put(folder / std::to_string(i) / "preprocessor_config.json",
          std::string(R"({"image_processor_type": ")") + kProcessorCases[i].name + "ImageProcessor\"" +
              kProcessorCases[i].settings + "}");
    }
    QProcess python;
    python.setWorkingDirectory((folder / "").c_str());
    python.start(pythonInterpreter().c_str(), {"-c", kLibraryScript});
    QVERIFY2(python.waitForFinished(-1) && python.exitCode() == 0, python.readAllStandardError());

    for (size_t i = 0; i < kProcessorCases.size(); ++i) {
      const fs::path model = folder / std::to_string(i);
      const auto samples = openBeside(model, {folder / ""}, kAnyPicture);
      const std::string said = std::to_string(i) + ": " + samples->preprocessing;
      QVERIFY2((said.find("in Python") != std::string::npos) == kProcessorCases[i].runsInPython,
               said.c_str());
      for (int64_t index = 0; index < 2; ++index) {
        const std::string bytes = readFile(model / samples->fileOf(index).stem());
        Floats wanted(bytes.size() / sizeof(float));
        std::memcpy(wanted.data(), bytes.data(), bytes.size());
        const Tensor fed = samples->read(index).at("x");
        QVERIFY2(fed.shape() == (Shape{1, 3, std::lround(wanted[0]), std::lround(wanted[1])}), said.c_str());
        QVERIFY2(near({fed.floats().begin(), fed.floats().end()}, {wanted.begin() + 2, wanted.end()}, 1e-3f),
                 said.c_str());
      }
    }
  }

  void aClassInPythonYieldsToTheSettingsOrSaysWhatWouldDo() {
    const Scratch folder;
    const fs::path path = put(folder / "a.ppm", rampPicture(8, 6));
    put(folder / "processor_config.json",
        R"({"image_processor": {"image_processor_type": "LevitImageProcessor"}})");
    const auto openWith = [&](const ImageSettings& images, const Shape& shape = {1, 3, -1, -1}) {
      return openBeside(folder / "", {.samples = path, .images = images}, {input(shape)});
    };
    const auto cropped = openWith({.crop = ImageSize{2, 1}, .mean = {0}});
    QVERIFY(near(valuesOf(*cropped, 0), {3 / 58.395f, 4 / 58.395f, 2 / 57.12f, 2 / 57.12f, 0, 0}));
    QCOMPARE(cropped->preprocessing,
             "through LevitImageProcessor in Python; from the settings and processor_config.json");
    QVERIFY(hasNote(*openWith({}, {1, 3, 5, 7}), "fixes another size"));

    const auto restore = qScopeGuard([] { choosePython({}); });
    const fs::path bare =
        put(folder / "bare", "#!/bin/sh\nexec '" + pythonInterpreter().string() + "' -S \"$@\"\n");
    fs::permissions(bare, fs::perms::owner_all);
    choosePython(bare);
    const QString refusal = messageOf<InputError>([&] { openWith({}); });
    VERIFY_MENTIONS(refusal, "pip install numpy pillow transformers");
    VERIFY_MENTIONS(refusal, "--mean and --std");
    QCOMPARE(openWith({.crop = ImageSize{2, 1}, .mean = {0}, .deviation = {1}})->count(), 1);
  }

  void aFoldersOwnCodeIsNeverRun() {
    const Scratch folder;
    put(folder / "preprocessor_config.json",
        R"({"image_processor_type": "Own", "auto_map": {"AutoImageProcessor": "own.Own"}})");
    put(folder / "own.py", "open('" + (folder / "ran").string() + "', 'w')\n");
    const fs::path path = put(folder / "a.ppm", rampPicture(8, 6));
    VERIFY_MENTIONS(messageOf<InputError>([&] { openBeside(folder / "", {path}, kAnyPicture); }),
                    "never run");
    QVERIFY(!fs::exists(folder / "ran"));
  }

  void timmsConfigurationGivesTheCropAndTheNormalization() {
    const Scratch folder;
    const fs::path path = put(folder / "a.ppm", rampPicture(15, 10));
    const auto openWith = [&](const std::string& more, const Shape& shape = {1, 3, -1, -1}) {
      put(folder / "config.json",
          R"({"pretrained_cfg": {"input_size": [3, 8, 8], "crop_pct": 0.8, "mean": [0, 0, 1],
                                      "std": [1, 1, 0.5])" +
              more + "}}");
      return openBeside(folder / "", {path}, {input(shape)});
    };
    // The picture has its size already. torchvision rounds the margin of 3.5 to 4.
    const Floats centre = valuesOf(*openWith(""), 0);
    QVERIFY(near({centre[0], centre[64], centre[128]}, {4.0f / 255, 1.0f / 255, -2}));
    VERIFY_MENTIONS(QString::fromStdString(openWith("")->preprocessing), "from config.json (timm)");
    QCOMPARE(openWith(R"(, "crop_mode": "squash")")->frameOf(0)->scaleX, 10.0 / 15);
    const auto bordered = openWith(R"(, "crop_mode": "border")");
    QCOMPARE(bordered->frameOf(0)->scaleY, 0.7);
    QCOMPARE(valuesOf(*bordered, 0).back(), 0);
    QCOMPARE(openWith(R"(, "test_input_size": [3, 20, 20], "test_crop_pct": 1)", {1, 3, 20, 20})
                 ->frameOf(0)
                 ->scaleY,
             2);
  }

  void ultralyticsMetadataGivesItsLetterbox() {
    const Scratch folder;
    const fs::path path = put(folder / "a.ppm", rampPicture(12, 3));
    Model model{.inputs = kAnyPicture,
                .metadata = {{"author", "Ultralytics"}, {"imgsz", "[4, 4]"}, {"task", "detect"}}};
    const auto samples = openData({path}, model).evaluation;
    Floats red = valuesOf(*samples, 0);
    red.resize(16);
    for (float& value : red) value *= 255;
    // OpenCV takes the middle of each three columns, and the odd row of the border lies below.
    QVERIFY(near(red, {114, 114, 114, 114, 1, 4, 7, 10, 114, 114, 114, 114, 114, 114, 114, 114}, 1e-3f));
    const PictureFrame frame = samples->frameOf(0).value();
    QCOMPARE(std::tuple(frame.original.width, frame.scaleX, frame.left, frame.top),
             std::tuple(12, 4.0 / 12, 0.0, 1.0));
    QVERIFY(samples->notes.empty());
    QCOMPARE(
        openData({.samples = path, .images = {.resize = ImageSize{8, 0}}}, model).evaluation->frameOf(0)->top,
        3);
    model.metadata["task"] = "classify";
    QCOMPARE(openData({path}, model).evaluation->frameOf(0)->left, -6);
  }

  void anArrayOfBytesFollowsTheRecipeBesideIt() {
    const Scratch folder;
    const std::vector<uint8_t> bytes{0, 51, 255, 0, 51, 255, 255, 0, 0, 255, 0, 0};
    const fs::path path = put(folder / "pictures.npy", npy("|u1", {2, 1, 2, 3}, bytes));
    const std::vector inputs{input({-1, 3, 1, 2})};
    const auto plain = openBeside(folder / "", {path}, inputs);
    QCOMPARE(valuesOf(*plain, 0), (Floats{0, 0, 51, 51, 255, 255}));
    QCOMPARE(plain->preprocessing, "none; the samples are fed as they are");
    for (const char* processor : {"ViT", "Blip"}) {
      put(folder / "preprocessor_config.json",
          std::string(R"({"size": {"height": 1, "width": 2}, "image_mean": 0.5,
          "image_std": 0.5, "image_processor_type": ")") +
              processor + "ImageProcessor\"}");
      const auto samples = openBeside(folder / "", {path}, inputs);
      QVERIFY(near(valuesOf(*samples, 0), {-1, -1, -0.6f, -0.6f, 1, 1}));
      QVERIFY(near(valuesOf(*samples, 1), {1, 1, -1, -1, -1, -1}));
      QCOMPARE(samples->nameOf(1), "sample 2 (index 1 of pictures.npy)");
    }
  }
};

QUANTSCOPE_SUITE(ImageRecipesTest)
#include "image_recipes_test.moc"
