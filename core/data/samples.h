#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/model/model.h"
#include "core/plan/data_settings.h"

namespace quantscope {

// A tensor for each of the model's inputs, in the type and shape that it takes.
using Feed = std::map<std::string, Tensor>;

// Samples that are read as they are needed, so memory does not grow with their number.
class Samples {
 public:
  virtual ~Samples() = default;

  virtual int64_t count() const = 0;  // of feeds; at least 1
  // Safe from any thread, and quickest in rising order. Throws InputError, for NaN too.
  virtual Feed read(int64_t index) const = 0;

  std::string origin;        // the file or folder's name, or "synthetic inputs"
  Fingerprint identity = 0;  // equal identities mean equal samples and labels
  bool synthetic = false;
  std::vector<std::string> notes;  // what was converted, skipped or assumed
  // Empty, or the true class of each sample. Where the model fixes a batch of n, a feed has n of them.
  std::vector<int64_t> labels;
};

struct Data {
  std::shared_ptr<const Samples> calibration;  // synthetic if the settings name no samples
  std::shared_ptr<const Samples> evaluation;   // the same object as `calibration` if they name no others
};

// Checks what can be checked without reading every sample. Throws InputError, which for a mismatch shows
// what the model wants beside what the file holds. Without samples it throws only for a wrong
// `inputShapes`: where no synthetic input can be made (strings, sequences), read() throws.
Data openData(const DataSettings& settings, const std::vector<Port>& inputs, const Progress& progress = {});

}  // namespace quantscope
