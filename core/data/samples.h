#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/data/label.h"
#include "core/model/model.h"
#include "core/plan/data_settings.h"

namespace quantscope {

// A sample in the form that people know it by. Arrays have none of these.
struct Thumbnail {
  Tensor picture;  // uint8 height×width×3, as it is fed but for mean and deviation
  std::vector<std::string> tokens;
  std::vector<float> waveform;
};

// Where an upright picture lies in what the model gets: x there is x * scaleX + left.
struct PictureFrame {
  ImageSize original;
  ImageSize fed;
  double scaleX = 1;
  double scaleY = 1;
  double left = 0;  // negative after a crop, and positive in a letterbox
  double top = 0;
};

// Samples that are steps, each of which takes a state from the step before it.
struct Streams {
  struct Feedback {
    std::string input;
    size_t output;
  };

  bool empty() const { return starts.empty(); }
  int64_t startOf(int64_t index) const;  // the first step of its stream; itself if there are none

  std::vector<Feedback> feedback;
  std::vector<int64_t> starts;  // in rising order, from 0
};

class Sequel;

// Samples that are read as they are needed, so memory does not grow with their number.
class Samples {
 public:
  virtual ~Samples() = default;

  virtual int64_t count() const = 0;  // of feeds; at least 1
  // Safe from any thread, and quickest in rising order. Throws InputError, for NaN too.
  virtual Feed read(int64_t index) const = 0;
  // For a message: "sample 3 (line 4 of reviews.csv)". People count from 1.
  virtual std::string nameOf(int64_t index) const {
    return "sample " + std::to_string(index + 1) + " (" + origin + ")";
  }
  virtual Thumbnail thumbnail(int64_t /*index*/) const { return {}; }

  // `row` counts within a batch that the model fixes. None unless the sample is a picture.
  virtual std::optional<PictureFrame> frameOf(int64_t /*index*/, int64_t /*row*/ = 0) const { return {}; }
  virtual std::filesystem::path fileOf(int64_t /*index*/) const { return {}; }
  std::span<const Label> labelsOf(int64_t index) const {
    const size_t batch = labels.size() / count();
    return std::span(labels).subspan(index * batch, batch);
  }
  // One calibration sample in eight takes no part in fitting weights, so that it can judge them. Of two or
  // three it is the last, and a lone one cannot be spared.
  virtual bool isHeldOut(int64_t index) const;
  // The samples that these are derived from, whose held-out ones they hold out too.
  virtual const Samples& source() const { return *this; }

  std::string origin;                        // the file or folder's name, or "synthetic inputs"
  std::vector<std::filesystem::path> files;  // all that they are made from, with links resolved
  Fingerprint identity = 0;                  // equal identities mean equal samples and labels
  Fingerprint feedIdentity = 0;              // the same without the labels; 0 if unknown
  bool synthetic = false;
  std::string preprocessing;              // one line on how the files became tensors, and on whose word
  std::vector<std::string> notes;         // what was converted, skipped or assumed
  std::vector<std::string> filledInputs;  // that the files leave out
  // read() gives a step with the float model's state. A model that is judged gets its own instead.
  Streams streams;
  std::shared_ptr<const Sequel> sequel;  // the model that goes on from this one's outputs; may be null
  // Empty, or one for each sample. Where the model fixes a batch of n, a feed has n of them.
  Labels labels;
  // Of the evaluation samples' labels. They are evidence of the task, for the calibration samples too.
  LabelKind labelKind = LabelKind::None;
};

struct Data {
  std::shared_ptr<const Samples> calibration;  // synthetic if the settings name no samples
  std::shared_ptr<const Samples> evaluation;   // the same object as `calibration` if they name no others
};

// Checks what can be checked without reading every sample. Throws InputError, which for a mismatch shows
// what the model wants beside what the file holds. Without samples it throws only for a wrong
// `inputShapes`: where no synthetic input can be made (strings, sequences), read() throws.
// Text, recordings and images are prepared as the files beside the model prescribe.
Data openData(const DataSettings& settings, const Model& model, const Progress& progress = {});

enum class DataKind { Arrays, Tables, Images, Text, Recordings };

// What the path holds for this model, without reading it. Throws InputError.
DataKind kindOfData(const std::filesystem::path& path, const DataSettings& settings, const Model& model,
                    const Progress& progress = {});

}  // namespace quantscope
