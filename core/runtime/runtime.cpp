#include "core/runtime/runtime.h"

#include <fmt/format.h>

#include <mutex>
#include <optional>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/runtime/provider.h"
#include "core/runtime/runtime_files.h"

namespace quantscope {
namespace {

std::mutex currentMutex;
std::optional<Runtime> currentRuntime;

}  // namespace

std::pair<std::string, std::string> parseProviderOption(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || trimmed(text.substr(0, equals)).empty())
    throw InputError(fmt::format("\"{}\" is not KEY=VALUE, such as device_id=1.", text));
  return {std::string(trimmed(text.substr(0, equals))), std::string(trimmed(text.substr(equals + 1)))};
}

std::string describe(const RuntimeInfo& runtime) {
  return fmt::format("{} {} ({})", runtime.name, runtime.version, runtime.provider);
}

Runtime::Runtime(const RuntimeChoice& choice)
    : choice_(choice),
      library_(&OrtLibrary::open(choice.library.empty() ? carriedRuntime() : findRuntime(choice.library))),
      provider_(std::make_shared<Provider>(*library_, choice.provider, choice.options)) {}

Runtime Runtime::current() {
  const std::scoped_lock lock(currentMutex);
  if (!currentRuntime) currentRuntime.emplace(RuntimeChoice());
  return *currentRuntime;
}

void Runtime::makeCurrent() const {
  const std::scoped_lock lock(currentMutex);
  currentRuntime = *this;
}

RuntimeChoice Runtime::currentChoice() {
  const std::scoped_lock lock(currentMutex);
  return currentRuntime ? currentRuntime->choice() : RuntimeChoice();
}

RuntimeInfo Runtime::info() const {
  return {"ONNX Runtime", library_->version(), provider_->name()};
}

bool Runtime::isOnCpu() const {
  return provider_->isCpu();
}

bool Runtime::isEmulated() const {
  return provider_->isEmulated();
}

std::vector<std::string> Runtime::providers() const {
  return offeredProviders(*library_);
}

}  // namespace quantscope
