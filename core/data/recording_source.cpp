#include <fmt/ranges.h>

#include <cmath>

#include "core/base/atomic_file.h"
#include "core/base/cache.h"
#include "core/base/descriptor.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/data/preprocess.h"
#include "core/data/recording.h"
#include "core/data/source.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kUsualRate = 16000;
constexpr int64_t kLongestSeconds = 30;  // Whisper's window; attention over more soon fills the memory

// Its length, -1 if that is open, or none if the input is no single row of sound.
std::optional<int64_t> waveformLength(const Port& input) {
  Shape shape = input.shape.value_or(Shape{-1});
  if (shape.size() > 1) shape.erase(shape.begin());
  std::erase(shape, 1);
  return isFloat(input.type) && shape.size() == 1 ? std::optional(shape.front()) : std::nullopt;
}

// A recording, or one frame of it.
struct Clip {
  fs::path file;
  int64_t frame = 0;
};

// Reads recordings as one model takes them.
class Listener {
 public:
  explicit Listener(const ReadRequest& request)
      : inputs_(request.inputs),
        extractor_(processorSettings(request.model, "feature_extractor audio_processor")) {
    std::vector<Port> data = dataInputs(inputs_);
    std::erase_if(data, [](const Port& input) { return isSampleRate(input) || isLength(input); });
    if (data.size() != 1 || (config().empty() && !waveformLength(data.front()))) refuse(data);
    sound_ = data.front();
    const std::optional<int64_t> own = extractor_.values["sampling_rate"].integer();
    const int64_t given = request.settings.sampleRate;
    if (own && given > 0 && own != given)
      throw InputError(
          fmt::format("The feature extractor takes {} Hz, and the sample rate is set to {}.", *own, given));
    isRateAssumed_ = !own && given == 0;
    rate_ = parseSampleRate(std::to_string(own.value_or(given > 0 ? given : kUsualRate)));
    fixedLength_ = std::max<int64_t>(waveformLength(sound_).value_or(0), 0);
  }

  const fs::path& config() const { return extractor_.file; }

  std::string summary(const Preprocessed* features) const {
    const std::string waveform = fmt::format("mono at {} Hz, {} {} values", rate_,
                                             fixedLength_ > 0 ? "in frames of" : "at most", longest());
    return features
               ? fmt::format("{}, {}; from {}", waveform, features->summary, config().filename().string())
               : "no feature extractor, so the waveform itself: " + waveform;
  }

  // A model of a fixed length gets every whole frame, and a padded one where there is none.
  int64_t framesIn(const fs::path& file) const {
    if (fixedLength_ == 0) return 1;
    const double values =
        reading("samples", file, [&] { return secondsOf(file); }) * static_cast<double>(rate_);
    reading("samples", file, [&] { checkSampleFits(sizeof(float) * values); });
    return std::max<int64_t>(std::llround(values) / fixedLength_, 1);
  }

  std::vector<float> hear(const Clip& clip) const {
    const auto whole = heard_->get(
        fingerprint(clip.file.native()),
        [&] {
          const int64_t length = framesIn(clip.file) * longest();
          return reading("samples", clip.file, [&] { return readRecording(clip.file, rate_, length); });
        },
        [](const std::vector<float>& values) { return sizeof(float) * values.size(); });
    if (fixedLength_ == 0) return *whole;
    const int64_t start = std::min(clip.frame * fixedLength_, std::ssize(*whole));
    std::vector<float> frame(fixedLength_);
    std::copy_n(whole->begin() + start, std::min(fixedLength_, std::ssize(*whole) - start), frame.begin());
    return frame;
  }

  std::vector<std::string> notesOn(std::span<const Clip> clips, const Progress& progress) const {
    const int64_t cut = std::ranges::count_if(clips, [&](const Clip& clip) {
      progress.throwIfStopped();
      return fixedLength_ == 0 &&
             reading("samples", clip.file, [&] { return secondsOf(clip.file); }) > kLongestSeconds;
    });
    std::vector<std::string> notes;
    if (cut > 0)
      notes.push_back(
          fmt::format("Only the first {} s of {} are used.", kLongestSeconds, counted(cut, "recording")));
    if (isRateAssumed_)
      notes.push_back(fmt::format("No sample rate is given, so the model gets {} Hz.", rate_));
    if (fixedLength_ == 0 && config().empty() && findRole(inputs_, Role::State)) {
      notes.push_back(
          fmt::format("The model has a state, and gets each recording whole. To stream it in frames, give "
                      "their length, as in --input-shape {}=1x512.",
                      sound_.name));
    }
    return notes;
  }

  std::shared_ptr<const Preprocessed> extractFeatures(std::span<const Clip> clips,
                                                      const Progress& progress) const {
    const bool masks = findRole(inputs_, Role::Mask) != nullptr;
    Fingerprint key = fingerprint(versionOf(config()), rate_, fixedLength_, masks);
    for (const Clip& clip : clips) key = fingerprint(key, versionOf(clip.file), clip.frame);
    const auto request = [&](const fs::path& folder) {
      AtomicFile waves(folder / "waves.bin");
      std::vector<size_t> lengths;
      Stage stage(progress, "Reading recordings", std::ssize(clips));
      for (const Clip& clip : clips) {
        const std::vector<float> values = hear(clip);
        waves.write({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
        lengths.push_back(values.size());
        stage.advance();
      }
      waves.commit();
      return fmt::format(R"({{"task": "features", {}, "rate": {}, "mask": {}, "lengths": [{}]}})",
                         extractor_.requestMembers(), rate_, masks, fmt::join(lengths, ","));
    };
    return preprocess({"Extracting features", key, request}, progress);
  }

  SampleFile sampleOf(const Array& sound, const std::optional<Array>& mask) const {
    SampleFile file{.arrays = {sampleFor(sound_, sound)}};
    for (const Port& input : inputs_) {
      if (mask && roleOf(input) == Role::Mask) file.arrays.push_back(sampleFor(input, *mask));
      if (!isSampleRate(input) && !isLength(input)) continue;
      const int64_t value = isLength(input) ? sound.shape.back() : rate_;
      file.arrays.push_back(
          namedArray(input.name, arrayOf(Tensor::of<int64_t>(ElementType::Int64, {}, {value}))));
    }
    return file;
  }

 private:
  static bool isLength(const Port& input) {
    return !isFloat(input.type) && mentions(input.name, "length _lens");
  }

  [[noreturn]] static void refuse(const std::vector<Port>& data) {
    throw InputError(fmt::format(
        "Recordings feed one waveform, or the feature extractor that a preprocessor_config.json beside the "
        "model describes. The model wants {}. Keep the feeds of your own program with `quantscope record`.",
        describeInputs(data)));
  }

  int64_t longest() const { return fixedLength_ > 0 ? fixedLength_ : kLongestSeconds * rate_; }

  std::vector<Port> inputs_;
  ProcessorSettings extractor_;  // without a file, the waveform is fed
  Port sound_;
  int64_t rate_ = 0;
  int64_t fixedLength_ = 0;  // 0: open
  bool isRateAssumed_ = false;
  std::shared_ptr<Cache<std::vector<float>>> heard_ =
      std::make_shared<Cache<std::vector<float>>>(Priority::Low, 2 * threadCount());
};

}  // namespace

Source recordingSource(Files files, const ReadRequest& request) {
  const auto listener = std::make_shared<const Listener>(request);
  Source source{Holds::OneSample};
  for (size_t file = 0; file < files.size(); ++file) {
    request.progress.throwIfStopped();
    const int64_t frames = listener->framesIn(files[file]);
    for (int64_t frame = 0; frame < frames; ++frame)
      source.parts.push_back({.file = file, .index = frames > 1 ? std::optional(frame) : std::nullopt});
  }
  if (!listener->config().empty()) source.companions = {listener->config()};
  source.open = [listener, parts = source.parts, all = std::vector(files.begin(), files.end())](
                    const std::vector<size_t>& wanted, const Progress& progress) -> Source::Reader {
    const auto clipOf = [=](size_t part) {
      return Clip{all[parts[part].file], parts[part].index.value_or(0)};
    };
    std::vector<Clip> chosen;
    std::ranges::transform(wanted, std::back_inserter(chosen), std::cref(clipOf));
    const std::vector<std::string> notes = listener->notesOn(chosen, progress);
    const auto features = listener->config().empty() ? nullptr : listener->extractFeatures(chosen, progress);
    return [=, summary = listener->summary(features.get())](size_t part, const Progress&) {
      const size_t index = std::ranges::lower_bound(wanted, part) - wanted.begin();
      const auto waveform = [&] {
        const std::vector<float> values = listener->hear(clipOf(part));
        return arrayOf(Tensor::of(ElementType::Float32, {std::ssize(values)}, values));
      };
      SampleFile file = features ? listener->sampleOf(features->array(index, "features").value(),
                                                      features->array(index, "mask"))
                                 : listener->sampleOf(waveform(), std::nullopt);
      file.notes = notes;
      file.preprocessing = summary;
      file.thumbnail = [listener, clip = clipOf(part)] {
        return Thumbnail{.waveform = listener->hear(clip)};
      };
      return file;
    };
  };
  return source;
}

}  // namespace quantscope
