#include "core/data/recording.h"

#include <fmt/format.h>
#include <sndfile.h>
#include <soxr.h>

#include <cmath>
#include <memory>
#include <mutex>
#include <numeric>

#include "core/base/error.h"
#include "core/data/byte_source.h"

namespace quantscope {
namespace {

[[noreturn]] void refuse(SNDFILE* file) {
  throw InputError(
      fmt::format("The recording is damaged or of an unknown kind. Replace or remove it. libsndfile says: {}",
                  sf_strerror(file)));
}

struct SoundFile {
  explicit SoundFile(const std::filesystem::path& path) {
    if (fileBytes(path).size == 0) throw InputError("The file is empty.");
    // Why a file did not open is kept in one place for all threads.
    static std::mutex opening;
    const std::scoped_lock lock(opening);
    file.reset(sf_open(path.c_str(), SFM_READ, &info));
    if (!file) refuse(nullptr);
  }

  std::vector<float> readMono(int64_t most) const {
    constexpr int64_t kFramesAtOnce = 4096;
    std::vector<float> frames(kFramesAtOnce * info.channels);
    std::vector<float> mono;
    while (const int64_t got =
               sf_readf_float(file.get(), frames.data(), std::min(kFramesAtOnce, most - std::ssize(mono)))) {
      for (auto frame = frames.begin(); frame != frames.begin() + got * info.channels; frame += info.channels)
        mono.push_back(std::accumulate(frame, frame + info.channels, 0.0f) /
                       static_cast<float>(info.channels));
    }
    if (sf_error(file.get()) != SF_ERR_NO_ERROR) refuse(file.get());
    return mono;
  }

  SF_INFO info{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file{nullptr, sf_close};
};

// At soxr's high quality, which is also librosa's default.
std::vector<float> resampled(const std::vector<float>& values, double from, double to) {
  std::vector<float> result(static_cast<size_t>(std::ceil(static_cast<double>(values.size()) * to / from)));
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  size_t made = 0;
  if (const soxr_error_t error =
          soxr_oneshot(from, to, 1, values.data(), values.size(), nullptr, result.data(), result.size(),
                       &made, nullptr, &quality, nullptr)) {
    throw InputError(fmt::format("It cannot be resampled from {} Hz: {}.", from, error));
  }
  result.resize(made);
  return result;
}

}  // namespace

double secondsOf(const std::filesystem::path& recording) {
  const SoundFile sound(recording);
  return static_cast<double>(sound.info.frames) / sound.info.samplerate;
}

std::vector<float> readRecording(const std::filesystem::path& recording, int64_t rate, int64_t longest) {
  const SoundFile sound(recording);
  const double own = sound.info.samplerate;
  // A little more, so that the filter sees what follows the last value.
  const double frames = (static_cast<double>(longest) / static_cast<double>(rate) + 0.1) * own + 1;
  checkSampleFits(sizeof(float) * std::max(frames, static_cast<double>(longest)));
  std::vector<float> values = sound.readMono(static_cast<int64_t>(frames));
  if (!values.empty() && sound.info.samplerate != rate)
    values = resampled(values, own, static_cast<double>(rate));
  if (values.empty()) throw InputError("The recording holds no sound. Replace or remove it.");
  values.resize(std::min(std::ssize(values), longest));
  return values;
}

}  // namespace quantscope
