#include <fmt/ranges.h>

#include "core/base/atomic_file.h"
#include "core/base/descriptor.h"
#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/data/model_config.h"
#include "core/data/preprocess.h"
#include "core/data/recording.h"
#include "core/data/source.h"
#include "core/model/model_folder.h"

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

// Reads recordings as one model takes them.
class Listener {
 public:
  explicit Listener(const ReadRequest& request)
      : inputs_(request.inputs), config_(companionFile(request.model, "preprocessor_config.json")) {
    std::vector<Port> data = dataInputs(inputs_);
    std::erase_if(data, [](const Port& input) { return isSampleRate(input) || isLength(input); });
    if (data.size() != 1 || (config_.empty() && !waveformLength(data.front()))) refuse(data);
    sound_ = data.front();
    const std::optional<int64_t> own =
        readCompanion(request.model, "preprocessor_config.json")["sampling_rate"].integer();
    const int64_t given = request.settings.sampleRate;
    if (own && given > 0 && own != given)
      throw InputError(
          fmt::format("The feature extractor takes {} Hz, and the sample rate is set to {}.", *own, given));
    isRateAssumed_ = !own && given == 0;
    rate_ = parseSampleRate(std::to_string(own.value_or(given > 0 ? given : kUsualRate)));
    fixedLength_ = std::max<int64_t>(waveformLength(sound_).value_or(0), 0);
  }

  const fs::path& config() const { return config_; }

  std::string summary() const {
    return fmt::format("mono at {} Hz, {} {} values", rate_,
                       fixedLength_ > 0 ? "padded or cut to" : "at most", longest());
  }

  std::vector<float> hear(const fs::path& file) const {
    std::vector<float> values =
        reading("samples", file, [&] { return readRecording(file, rate_, longest()); });
    if (fixedLength_ > 0) values.resize(fixedLength_);
    return values;
  }

  std::vector<std::string> notesOn(Files files, const Progress& progress) const {
    const double seconds = static_cast<double>(longest()) / static_cast<double>(rate_);
    const int64_t cut = std::ranges::count_if(files, [&](const fs::path& file) {
      progress.throwIfStopped();
      return reading("samples", file, [&] { return secondsOf(file); }) > seconds;
    });
    std::vector<std::string> notes;
    if (cut > 0)
      notes.push_back(
          fmt::format("Only the first {:g} s of {} are used.", seconds, counted(cut, "recording")));
    if (isRateAssumed_)
      notes.push_back(fmt::format("No sample rate is given, so the model gets {} Hz.", rate_));
    return notes;
  }

  std::shared_ptr<const Preprocessed> extractFeatures(Files files, const Progress& progress) const {
    const bool masks = findRole(inputs_, Role::Mask) != nullptr;
    Fingerprint key = fingerprint(versionOf(config_), rate_, fixedLength_, masks);
    for (const fs::path& file : files) key = mix(key, versionOf(file));
    const auto request = [&](const fs::path& folder) {
      AtomicFile waves(folder / "waves.bin");
      std::vector<size_t> lengths;
      Stage stage(progress, "Reading recordings", std::ssize(files));
      for (const fs::path& file : files) {
        const std::vector<float> values = hear(file);
        waves.write({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
        lengths.push_back(values.size());
        stage.advance();
      }
      waves.commit();
      return fmt::format(R"({{"task": "features", "folder": {}, "rate": {}, "mask": {}, "lengths": [{}]}})",
                         asJson(config_.parent_path().string()), rate_, masks, fmt::join(lengths, ","));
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
  fs::path config_;  // empty: the waveform is fed
  Port sound_;
  int64_t rate_ = 0;
  int64_t fixedLength_ = 0;  // 0: open
  bool isRateAssumed_ = false;
};

}  // namespace

Source recordingSource(Files files, const ReadRequest& request) {
  const Listener listener(request);
  Source source = fileSource(files, Holds::OneSample, {});
  if (!listener.config().empty()) source.companions = {listener.config()};
  source.open = [listener, all = std::vector(files.begin(), files.end())](
                    const std::vector<size_t>& wanted, const Progress& progress) -> Source::Reader {
    std::vector<fs::path> chosen;
    chosen.reserve(wanted.size());
    for (const size_t part : wanted) chosen.push_back(all[part]);
    const std::vector<std::string> notes = listener.notesOn(chosen, progress);
    const auto features = listener.config().empty() ? nullptr : listener.extractFeatures(chosen, progress);
    return [=](size_t part, const Progress&) {
      const size_t index = std::ranges::lower_bound(wanted, part) - wanted.begin();
      const auto waveform = [&] {
        const std::vector<float> values = listener.hear(chosen[index]);
        return arrayOf(Tensor::of(ElementType::Float32, {std::ssize(values)}, values));
      };
      SampleFile file = features ? listener.sampleOf(features->array(index, "features").value(),
                                                     features->array(index, "mask"))
                                 : listener.sampleOf(waveform(), std::nullopt);
      file.notes = notes;
      file.preprocessing = listener.summary() + (features ? ", " + features->summary : "");
      file.thumbnail = [listener, path = chosen[index]] {
        return Thumbnail{.waveform = listener.hear(path)};
      };
      return file;
    };
  };
  return source;
}

}  // namespace quantscope
