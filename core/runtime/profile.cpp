#include "core/runtime/profile.h"

#include <chrono>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/temporary_folder.h"
#include "core/runtime/session.h"

namespace quantscope {
namespace {

void runProfiled(const Network& network, const Feed& feed, const std::filesystem::path& file,
                 const Progress& progress) {
  using namespace std::chrono;
  constexpr int kFewestRuns = 3;
  constexpr int kMostRuns = 12;
  const Session session(network, file, progress);
  const auto enough = steady_clock::now() + 400ms;
  for (int run = 0; run < kFewestRuns || (run < kMostRuns && steady_clock::now() < enough); ++run)
    session.run(feed, progress);
}

}  // namespace

std::vector<KernelTime> profileKernels(const Network& network, const Feed& feed, const Progress& progress) {
  constexpr std::string_view kSuffix = "_kernel_time";
  const TemporaryFolder folder;
  runProfiled(network, feed, folder.path() / "profile", progress);
  const std::filesystem::directory_iterator written(folder.path());
  if (written == end(written)) throw Error("ONNX Runtime wrote no profile.");

  std::vector<KernelTime> kernels;
  std::unordered_map<std::string, size_t> places;
  std::unordered_map<size_t, double> inThisRun;  // a kernel in a Loop comes many times
  for (const auto& event : nlohmann::json::parse(std::ifstream(written->path()), nullptr, false)) {
    std::string name = event.is_object() ? event.value("name", "") : "";
    if (name == "model_run") {
      for (const auto& [place, time] : std::exchange(inThisRun, {}))
        kernels[place].milliseconds = std::min(kernels[place].milliseconds, time);
    }
    if (!name.ends_with(kSuffix)) continue;
    name.resize(name.size() - kSuffix.size());
    const std::string op = event.at("args").value("op_name", "");
    if (op == "If" || op == "Loop" || op == "Scan") continue;  // their kernels are listed themselves
    const auto [known, isNew] = places.try_emplace(name, kernels.size());
    if (isNew) kernels.push_back({name, op, std::numeric_limits<double>::infinity()});
    inThisRun[known->second] += event.value("dur", 0.0) / 1000;
  }
  return kernels;
}

}  // namespace quantscope
