#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

// Sound files, through libsndfile and soxr. These throw InputError, without the file's name.
namespace quantscope {

double secondsOf(const std::filesystem::path& recording);

// At most the first `longest` values at this rate, with the channels averaged.
std::vector<float> readRecording(const std::filesystem::path& recording, int64_t rate, int64_t longest);

}  // namespace quantscope
