#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace quantscope {

// Which ONNX Runtime computes, and on what. Empty members mean the carried library and the CPU.
struct RuntimeChoice {
  std::filesystem::path library;               // a libonnxruntime, or a Python environment that holds one
  std::string provider;                        // a name such as "cuda", or a plug-in's library
  std::map<std::string, std::string> options;  // the provider's own

  bool operator==(const RuntimeChoice&) const = default;
};

std::pair<std::string, std::string> parseProviderOption(std::string_view text);  // throws InputError

// What a figure was measured in.
struct RuntimeInfo {
  std::string name;
  std::string version;
  std::string provider;

  bool operator==(const RuntimeInfo&) const = default;
};

std::string describe(const RuntimeInfo& runtime);  // "ONNX Runtime 1.32.0 (CPUExecutionProvider)"

class OrtLibrary;
class Provider;

// A library that is loaded, with a provider that is known to start.
class Runtime {
 public:
  // Throws InputError that names the cause: no library there, one too old, or a missing provider.
  explicit Runtime(const RuntimeChoice& choice);

  // The one that sessions are opened in: the carried one until another is made current. Open sessions
  // stay in theirs, so what was measured and cached before a change must be dropped with it.
  static Runtime current();
  void makeCurrent() const;
  static RuntimeChoice currentChoice();  // loads nothing

  const RuntimeChoice& choice() const { return choice_; }
  RuntimeInfo info() const;
  bool isOnCpu() const;
  bool isEmulated() const;                     // on a software device, whose timings mean nothing
  std::vector<std::string> providers() const;  // the names that this library offers, its plug-ins' too

  const OrtLibrary& library() const { return *library_; }
  const Provider& provider() const { return *provider_; }

 private:
  RuntimeChoice choice_;
  const OrtLibrary* library_;
  std::shared_ptr<const Provider> provider_;
};

}  // namespace quantscope
