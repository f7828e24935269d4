#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/runtime/ort_library.h"

namespace quantscope {

// An execution provider of one library, built in or a plug-in, with its options.
class Provider {
 public:
  using Options = std::map<std::string, std::string>;

  // `wanted` is a name in any letter case, with or without "ExecutionProvider"; or a plug-in's library; or
  // empty for the CPU. Throws InputError unless a session opens on it.
  Provider(const OrtLibrary& library, const std::string& wanted, Options options);

  const std::string& name() const { return name_; }  // as the runtime spells it
  bool isCpu() const;
  bool isEmulated() const;  // it is a GPU's, and computes on a software device
  void addTo(OrtSessionOptions* session, bool isQuantized) const;

 private:
  void openTrialSession() const;

  const OrtLibrary& library_;
  Options options_;
  std::string name_;
  const OrtEpDevice* device_ = nullptr;  // a plug-in's
};

// TensorRT refuses Q/DQ pairs without its int8 flag, and with it wants ranges for a graph that has none.
Provider::Options tensorRtOptions(Provider::Options given, bool isQuantized);

std::vector<std::string> offeredProviders(const OrtLibrary& library);  // "CPU" first

}  // namespace quantscope
