#pragma once

#include <QTemporaryDir>
#include <fstream>

#include "core/base/error.h"
#include "core/data/cut.h"
#include "core/data/samples.h"

namespace quantscope::fuzz {

inline std::filesystem::path fileHolding(const std::string& name, std::string_view bytes) {
  static const QTemporaryDir kFolder;
  std::filesystem::path path = std::filesystem::path(kFolder.path().toStdString()) / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline std::string_view textOf(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void mayRefuse(const std::function<void()>& read) {
  try {
    read();
  } catch (const InputError&) {
    return;
  }
}

// Opens the samples for a few kinds of model. They may be refused, but what is fed must fit.
inline void feedModels(const DataSettings& settings) {
  using enum ElementType;
  static const std::vector<std::vector<Port>> kModels{{{"x", Float32, Shape{-1, -1}}},
                                                      {{"x", Float16, Shape{2, 3, -1, 2}}},
                                                      {{"x", Int64, std::nullopt}},
                                                      {{"x", Float32, Shape{2, -1}}, {"z", Bool, Shape{}}}};
  for (const std::vector<Port>& inputs : kModels) {
    try {
      const auto samples = openData(settings, Model{.inputs = inputs}).evaluation;
      const Feed feed = samples->read(samples->count() - 1);
      for (const Port& input : inputs) {
        const Tensor& tensor = feed.at(input.name);
        if (tensor.type() != input.type || (input.shape && !fitsShape(tensor.shape(), *input.shape)))
          std::abort();
      }
    } catch (const InputError&) {
      continue;
    }
  }
}

}  // namespace quantscope::fuzz
