#include "core/runtime/provider.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/defs/parser.h>

#include <QFile>
#include <QLibrary>
#include <algorithm>
#include <mutex>
#include <ranges>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/runtime/runtime_files.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSuffix = "ExecutionProvider";
constexpr std::string_view kCpu = "CPUExecutionProvider";

// "CUDAExecutionProvider" and "cuda" have one key.
std::string keyOf(std::string_view name) {
  std::string key = lowercase(trimmed(name));
  std::erase_if(key, [](char letter) { return letter == '_' || letter == '-'; });
  return key.substr(0, key.rfind(lowercase(kSuffix)));
}

std::vector<std::string> builtInProviders(const OrtLibrary& library) {
  char** names = nullptr;
  int count = 0;
  library.call(&OrtApi::GetAvailableProviders, &names, &count);
  std::vector<std::string> providers(names, names + count);
  library.call(&OrtApi::ReleaseAvailableProviders, names, count);
  // It calls web services, and computes nothing here.
  std::erase(providers, "AzureExecutionProvider");
  std::ranges::stable_partition(providers, [](const std::string& name) { return name == kCpu; });
  return providers;
}

std::vector<const OrtEpDevice*> devicesOf(const OrtLibrary& library) {
  const OrtEpDevice* const* devices = nullptr;
  size_t count = 0;
  library.call(&OrtApi::GetEpDevices, library.environment(), &devices, &count);
  return {devices, devices + count};
}

// Some plug-ins call themselves what they are registered as, and the runtime's optimizers go by that name.
std::string registrationName(const fs::path& plugIn) {
  for (const char* known : {"QNN", "OpenVINO", "WebGpu"}) {
    if (keyOf(plugIn.stem().string()).find(keyOf(known)) != std::string::npos)
      return fmt::format("{}{}", known, kSuffix);
  }
  return plugIn.stem().string();
}

// Registers a plug-in once. Of its devices, an NPU comes before a GPU, and that before a CPU.
const OrtEpDevice* deviceOf(const OrtLibrary& library, const fs::path& plugIn) {
  static std::mutex mutex;
  static std::map<std::pair<const OrtLibrary*, fs::path>, std::vector<const OrtEpDevice*>> registered;
  const std::scoped_lock lock(mutex);
  const std::pair key(&library, fs::weakly_canonical(plugIn));
  if (!registered.contains(key)) {
    qputenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1");  // which it takes only where there is no GPU
    const std::vector<const OrtEpDevice*> before = devicesOf(library);
    library.call(&OrtApi::RegisterExecutionProviderLibrary, library.environment(),
                 registrationName(plugIn).c_str(), key.second.c_str());
    std::erase_if(registered[key] = devicesOf(library),
                  [&](const OrtEpDevice* device) { return std::ranges::count(before, device) > 0; });
  }
  if (registered[key].empty()) throw Error("It finds no device of its kind on this machine.");
  return std::ranges::max(registered[key], {}, [&](const OrtEpDevice* device) {
    return library.api().HardwareDevice_Type(library.api().EpDevice_Device(device));
  });
}

// Empty if the name is no plug-in's.
fs::path plugInFor(const OrtLibrary& library, const std::string& wanted) {
  if (wanted.find('/') != std::string::npos || wanted.ends_with(".so")) return fs::absolute(wanted);
  for (const auto& [name, file] : findPlugIns(library.file())) {
    if (keyOf(name) == keyOf(wanted)) return file;
  }
  return {};
}

// The providers that have functions of their own, and a structure for their options.
template <class Settings>
void addWith(const OrtLibrary& library, OrtSessionOptions* session, const Provider::Options& options,
             auto release, auto create, auto update, auto append) {
  const auto settings = library.make<Settings>(release, create);
  if (!options.empty()) {
    library.call(update, settings.get(), pointersTo(options | std::views::keys).data(),
                 pointersTo(options | std::views::values).data(), options.size());
  }
  library.call(append, session, settings.get());
}

void addCuda(const OrtLibrary& library, OrtSessionOptions* session, const Provider::Options& options) {
  addWith<OrtCUDAProviderOptionsV2>(library, session, options, &OrtApi::ReleaseCUDAProviderOptions,
                                    &OrtApi::CreateCUDAProviderOptions, &OrtApi::UpdateCUDAProviderOptions,
                                    &OrtApi::SessionOptionsAppendExecutionProvider_CUDA_V2);
}

void addTensorRt(const OrtLibrary& library, OrtSessionOptions* session, const Provider::Options& options) {
  addWith<OrtTensorRTProviderOptionsV2>(library, session, options, &OrtApi::ReleaseTensorRTProviderOptions,
                                        &OrtApi::CreateTensorRTProviderOptions,
                                        &OrtApi::UpdateTensorRTProviderOptions,
                                        &OrtApi::SessionOptionsAppendExecutionProvider_TensorRT_V2);
  addCuda(library, session, {});  // for what it leaves
}

void addDnnl(const OrtLibrary& library, OrtSessionOptions* session, const Provider::Options& options) {
  addWith<OrtDnnlProviderOptions>(library, session, options, &OrtApi::ReleaseDnnlProviderOptions,
                                  &OrtApi::CreateDnnlProviderOptions, &OrtApi::UpdateDnnlProviderOptions,
                                  &OrtApi::SessionOptionsAppendExecutionProvider_Dnnl);
}

// The providers ask for them by name, so those that are loaded already serve. One that fails here is named
// when the provider starts.
void loadNvidiaLibraries(const OrtLibrary& library) {
  for (const fs::path& file : findNvidiaLibraries(library.file())) {
    QLibrary loaded(QFile::decodeName(file.c_str()));
    loaded.setLoadHints(QLibrary::PreventUnloadHint);
    loaded.load();
  }
}

}  // namespace

Provider::Options tensorRtOptions(Provider::Options given, bool isQuantized) {
  if (isQuantized) given.try_emplace("trt_int8_enable", "1");
  return given;
}

Provider::Provider(const OrtLibrary& library, const std::string& wanted, Options options)
    : library_(library), options_(std::move(options)) {
  const std::vector<std::string> builtIn = builtInProviders(library);
  const auto found = std::ranges::find(builtIn, keyOf(wanted.empty() ? kCpu : wanted), keyOf);
  const fs::path plugIn = found == builtIn.end() ? plugInFor(library, wanted) : fs::path();
  if (found == builtIn.end() && plugIn.empty()) {
    throw InputError(fmt::format(
        "ONNX Runtime {} in {} has no provider \"{}\". It offers {}. Choose a runtime that has it, such as a "
        "Python environment with onnxruntime-gpu or onnxruntime-qnn.",
        library.version(), library.file().parent_path().string(), wanted,
        fmt::join(offeredProviders(library), ", ")));
  }
  try {
    if (!plugIn.empty()) device_ = deviceOf(library, plugIn);
    name_ = device_ ? library.api().EpDevice_EpName(device_) : *found;
    if (keyOf(name_) == "qnn" && !options_.contains("backend_path"))
      options_.try_emplace("backend_type", "htp");
    if (keyOf(name_) == "cuda" || keyOf(name_) == "tensorrt") loadNvidiaLibraries(library);
    if (isCpu() && !options_.empty()) throw Error("It takes no options.");
    if (!isCpu()) openTrialSession();
  } catch (const Error& error) {
    throw InputError(
        fmt::format("The provider {} does not start. {}", wanted.empty() ? "CPU" : wanted, error.what()));
  }
}

bool Provider::isCpu() const {
  return name_ == kCpu;
}

bool Provider::isEmulated() const {
  const OrtApi& api = library_.api();
  return device_ && keyOf(name_) == "webgpu" &&
         api.HardwareDevice_Type(api.EpDevice_Device(device_)) == OrtHardwareDeviceType_CPU;
}

void Provider::addTo(OrtSessionOptions* session, bool isQuantized) const {
  const auto keys = pointersTo(options_ | std::views::keys);
  const auto values = pointersTo(options_ | std::views::values);
  if (device_) {
    library_.call(&OrtApi::SessionOptionsAppendExecutionProvider_V2, session, library_.environment(),
                  &device_, 1, keys.data(), values.data(), keys.size());
  } else if (keyOf(name_) == "cuda") {
    addCuda(library_, session, options_);
  } else if (keyOf(name_) == "tensorrt") {
    addTensorRt(library_, session, tensorRtOptions(options_, isQuantized));
  } else if (keyOf(name_) == "dnnl") {
    addDnnl(library_, session, options_);
  } else if (!isCpu()) {
    library_.call(&OrtApi::SessionOptionsAppendExecutionProvider, session, name_.c_str(), keys.data(),
                  values.data(), keys.size());
  }
}

// A missing driver or library shows only now.
void Provider::openTrialSession() const {
  onnx::ModelProto model;
  onnx::OnnxParser::Parse(
      model,
      R"(<ir_version: 8, opset_import: ["": 17]> trial (float[1,8] x) => (float[1,8] y) { y = Relu(x) })");
  const std::string bytes = model.SerializeAsString();
  const auto options =
      library_.make<OrtSessionOptions>(&OrtApi::ReleaseSessionOptions, &OrtApi::CreateSessionOptions);
  addTo(options.get(), false);
  library_.make<OrtSession>(&OrtApi::ReleaseSession, &OrtApi::CreateSessionFromArray, library_.environment(),
                            bytes.data(), bytes.size(), options.get());
}

std::vector<std::string> offeredProviders(const OrtLibrary& library) {
  std::vector<std::string> names = builtInProviders(library);
  for (std::string& name : names) name.resize(std::min(name.size(), name.rfind(kSuffix)));
  for (const auto& [name, file] : findPlugIns(library.file())) names.push_back(name);
  return names;
}

}  // namespace quantscope
