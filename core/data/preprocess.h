#pragma once

#include <filesystem>
#include <map>

#include "core/data/readers.h"

// Has python/quantscope call a model's own tokenizer or feature extractor.
namespace quantscope {

// What Python made of the samples, in a file without a name.
struct Preprocessed {
  ByteSource arrays;                                    // .npy files, end to end
  std::vector<std::map<std::string, int64_t>> samples;  // where each of a sample's arrays starts
  std::map<int64_t, std::string> tokens;                // the text of each id in use
  std::vector<std::string> notes;
  std::string summary;  // of what was done

  std::optional<Array> array(size_t sample, const std::string& name) const;
};

struct Preprocessing {
  std::string stage;  // "Tokenizing"
  Fingerprint key;    // of all that the result follows from
  // Returns the request as JSON. It may leave further files in the folder.
  std::function<std::string(const std::filesystem::path& folder)> request;
};

// Runs Python, unless the result is cached. Throws InputError, which says what to install if anything is
// missing.
std::shared_ptr<const Preprocessed> preprocess(const Preprocessing& job, const Progress& progress);

// Text as JSON. Throws InputError if it is not UTF-8.
std::string asJson(std::string_view text);

}  // namespace quantscope
