#pragma once

#include <onnxruntime_c_api.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace quantscope {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// One libonnxruntime, through its C API. The C++ API would tie the process to a single library.
class OrtLibrary {
 public:
  // Loads each file once, for the life of the process, with telemetry off. Throws InputError.
  static const OrtLibrary& open(const std::filesystem::path& file);

  const std::filesystem::path& file() const { return file_; }
  const std::string& version() const { return version_; }
  const OrtApi& api() const { return *api_; }
  OrtEnv* environment() const { return environment_; }

  // Calls a function of the API. A failure throws Error, or std::bad_alloc if the memory ran out.
  void call(auto function, auto... arguments) const { check((api_->*function)(arguments...)); }

  // The same, for a function whose last parameter is its result.
  template <class Result>
  Result get(auto function, auto... arguments) const {
    Result result{};
    call(function, arguments..., &result);
    return result;
  }

  // The same, for a result that must be released.
  template <class Object, class Release>
  Owned<Object> make(Release OrtApi::* release, auto function, auto... arguments) const {
    return {get<Object*>(function, arguments...), api_->*release};
  }

 private:
  explicit OrtLibrary(const std::filesystem::path& file);
  void check(OrtStatus* status) const;

  std::filesystem::path file_;
  std::string version_;
  const OrtApi* api_ = nullptr;
  OrtEnv* environment_ = nullptr;
};

// For the API's lists of names. The strings must outlive the result.
std::vector<const char*> pointersTo(const auto& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(std::size(strings));
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

}  // namespace quantscope
