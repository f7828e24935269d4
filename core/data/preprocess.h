#pragma once

#include <filesystem>
#include <map>

#include "core/base/json.h"
#include "core/data/readers.h"

// Has python/quantscope call a model's own tokenizer, image processor or feature extractor.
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

// What transformers has saved for one part of a model's processor.
struct ProcessorSettings {
  std::filesystem::path file;  // empty if there is none
  std::string key;             // under which processor_config.json nests them
  JsonValue values;

  std::string requestMembers() const;  // by which Python finds them
};

// From processor_config.json under one of the keys, which spaces separate, or else from
// preprocessor_config.json. Throws InputError.
ProcessorSettings processorSettings(const std::filesystem::path& model, std::string_view keys);

// Text as JSON. Throws InputError if it is not UTF-8.
std::string asJson(std::string_view text);

}  // namespace quantscope
