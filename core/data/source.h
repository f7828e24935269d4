#pragma once

#include <fmt/format.h>

#include <span>

#include "core/base/error.h"
#include "core/data/cut.h"
#include "core/data/readers.h"

namespace quantscope {

// A file, one row or passage of a text, one frame of a recording, or one picture of an array.
struct Part {
  size_t file = 0;  // among those that the source was made of
  int64_t line = 0;
  std::optional<int64_t> index;  // of a frame or a picture, where the file has several
};

// Files of one kind, as parts that each become named arrays.
struct Source {
  using Reader = std::function<SampleFile(size_t part, const Progress&)>;

  Holds holds = Holds::Samples;
  std::vector<Part> parts;
  Labels labels;                                  // empty, or one for each part
  std::vector<std::filesystem::path> companions;  // the model's files that shape the samples
  std::vector<std::string> notes;
  // Does what is best done for all wanted parts at once. They are in rising order, and no other is read.
  std::function<Reader(const std::vector<size_t>& wanted, const Progress&)> open;
};

using Files = std::span<const std::filesystem::path>;

// These throw InputError, which names the file.
Source imageSource(Files files, const ReadRequest& request);
Source pictureArraySource(Files files, const ReadRequest& request);
Source textSource(Files files, const ReadRequest& request);
Source recordingSource(Files files, const ReadRequest& request);

// Whether a NumPy file holds pictures as bytes, and a recipe says how they become the floats that the model
// takes.
bool holdsPictures(const std::filesystem::path& file, const ReadRequest& request);

// A part for each file.
Source fileSource(Files files, Holds holds,
                  std::function<SampleFile(const std::filesystem::path&, const Progress&)> read);

// A refusal that says which file it is about.
class FileError : public InputError {
 public:
  using InputError::InputError;
};

// Runs the action, and adds the path to a refusal that has none.
template <class Action>
auto reading(std::string_view what, const std::filesystem::path& path, const Action& action) {
  try {
    return action();
  } catch (const FileError&) {
    throw;
  } catch (const InputError& error) {
    throw FileError(fmt::format("Cannot use the {} in {}. {}", what, path.string(), error.what()));
  }
}

}  // namespace quantscope
