#pragma once

#include "core/plan/data_settings.h"

namespace quantscope::cli {

class Options;

struct DataFlags {
  DataSettings given;
  std::optional<ImageSettings> imagePreset;
};

// Without `measures`, only the samples can be named.
void addDataOptions(Options& options, DataFlags& flags, bool measures = true);

// Other samples displace the remembered evaluation samples, and either displaces the remembered labels.
DataSettings overlayData(DataSettings remembered, const DataFlags& flags);

}  // namespace quantscope::cli
