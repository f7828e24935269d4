#include "core/runtime/ort_library.h"

#include <fmt/format.h>

#include <QFile>
#include <QLibrary>
#include <QVersionNumber>
#include <map>
#include <mutex>

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/runtime/ort_message.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// Release 1.N has version N of the API. This is the first that tells which provider took which node.
constexpr int kOldestApi = 24;

}  // namespace

const OrtLibrary& OrtLibrary::open(const fs::path& file) {
  static std::mutex mutex;
  // Never destroyed: sessions in caches may outlive any static.
  static auto* const loaded = new std::map<fs::path, OrtLibrary>;
  const std::scoped_lock lock(mutex);
  const fs::path real = fs::weakly_canonical(file);
  const auto found = loaded->find(real);
  return (found == loaded->end() ? loaded->emplace(real, OrtLibrary(real)).first : found)->second;
}

OrtLibrary::OrtLibrary(const fs::path& file) : file_(file) {
  // Read when the library starts; the call below would come after its first event.
  qputenv("ORT_DISABLE_TELEMETRY", "1");
  QLibrary library(QFile::decodeName(file.c_str()));
  library.setLoadHints(QLibrary::PreventUnloadHint);
  if (!library.load())
    throw InputError(fmt::format("This is no usable ONNX Runtime. {}", library.errorString().toStdString()));
  const auto entry = reinterpret_cast<decltype(&OrtGetApiBase)>(library.resolve("OrtGetApiBase"));
  if (!entry) throw InputError(fmt::format("{} is a library, but not ONNX Runtime.", file.string()));

  version_ = entry()->GetVersionString();
  if (QVersionNumber::fromString(QLatin1String(version_.c_str())) >= QVersionNumber(1, kOldestApi))
    api_ = entry()->GetApi(kOldestApi);
  if (!api_) {
    throw InputError(fmt::format("{} is ONNX Runtime {}, which is too old. Quantscope needs 1.{} or newer.",
                                 file.string(), version_, kOldestApi));
  }
  const auto threads =
      make<OrtThreadingOptions>(&OrtApi::ReleaseThreadingOptions, &OrtApi::CreateThreadingOptions);
  call(&OrtApi::SetGlobalIntraOpNumThreads, threads.get(), threadCount());
  call(&OrtApi::SetGlobalInterOpNumThreads, threads.get(), 1);
  call(&OrtApi::SetGlobalSpinControl, threads.get(), 0);
  environment_ = get<OrtEnv*>(&OrtApi::CreateEnvWithGlobalThreadPools, ORT_LOGGING_LEVEL_FATAL, "quantscope",
                              threads.get());
  call(&OrtApi::DisableTelemetryEvents, environment_);
}

void OrtLibrary::check(OrtStatus* status) const {
  if (!status) return;
  const Owned<OrtStatus> owned(status, api_->ReleaseStatus);
  const std::string_view message = api_->GetErrorMessage(status);
  if (tellsOfNoMemory(message)) throw std::bad_alloc();
  throw Error("ONNX Runtime says: " + withoutSourceCode(message));
}

}  // namespace quantscope
