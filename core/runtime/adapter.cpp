#include "core/runtime/adapter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>

#include "core/base/memory.h"
#include "core/base/python.h"
#include "core/base/temporary_folder.h"
#include "core/data/preprocess.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// Returns the request, whose inputs it leaves in the folder.
std::string writeRequest(const AdapterRequest& request, const fs::path& folder) {
  std::ofstream values(folder / "inputs.bin", std::ios::binary);
  std::vector<std::string> samples;
  for (const Feed& feed : request.feeds) {
    std::vector<std::string> inputs;
    for (const auto& [name, tensor] : feed) {
      if (bitsOf(tensor.type()) < 8)
        throw InputError(fmt::format("The input \"{}\" holds no plain numbers.", name));
      values << tensor.bytes();
      inputs.push_back(fmt::format(R"({{"name": {}, "type": "{}", "size": {}, "shape": [{}]}})", asJson(name),
                                   nameOf(tensor.type()), tensor.size(), fmt::join(tensor.shape(), ", ")));
    }
    samples.push_back(fmt::format("[{}]", fmt::join(inputs, ", ")));
  }
  if (!values.flush()) throw InputError(fmt::format("The samples cannot be written to {}.", folder.string()));
  const auto path = [](const fs::path& file) {
    return asJson(file.empty() ? "" : fs::absolute(file).string());
  };
  return fmt::format(R"({{"model": {}, "baseline": {}, "memory": {}, "samples": [{}]}})", path(request.model),
                     path(request.baseline), availableMemory() / 4 * 3, fmt::join(samples, ", "));
}

int countOf(const JsonValue& value) {
  return static_cast<int>(value.integer().value_or(0));
}

Tensor readTensor(const JsonValue& description, std::istream& values) {
  Shape shape;
  for (const JsonValue& size : description["shape"].children) shape.push_back(size.integer().value_or(0));
  for (int number = 1; number <= static_cast<int>(ElementType::UInt64); ++number) {
    const auto type = static_cast<ElementType>(number);
    if (nameOf(type) != description["type"].text) continue;
    Tensor tensor(type, shape);
    if (values.read(tensor.fill<char>().data(), tensor.byteSize())) return tensor;
  }
  throw InputError(fmt::format("An output of type {} cannot be read back.", description["type"].text));
}

AdapterAnswer readAnswer(const JsonValue& told, const fs::path& folder) {
  AdapterAnswer answer{.runtime = {told["runtime"].text, told["version"].text, told["device"].text},
                       .problem = told["problem"].text,
                       .isEmulated = told["software"].flag(false),
                       .tokensPerSecond = told["tokens_per_second"].number(),
                       .warning = told["warning"].text};
  if (told["parts"]) {
    answer.partition = {.taken = countOf(told["taken"]), .parts = countOf(told["parts"])};
    for (const JsonValue& op : told["left"].children) answer.partition->left[op.key] = countOf(op);
  }
  if (const JsonValue& kernels = told["kernels"])
    answer.kernels = {countOf(kernels["integer"]), countOf(kernels["packed"]), countOf(kernels["floating"])};
  for (const JsonValue& turn : told["turns"].children)
    answer.turns.emplace_back(turn.children.at(0).number().value(), turn.children.at(1).number().value());
  std::ifstream values(folder / "outputs.bin", std::ios::binary);
  for (const JsonValue& sample : told["samples"].children) {
    auto& outputs = answer.outputs.emplace_back();
    for (const JsonValue& output : sample.children) outputs.push_back(readTensor(output, values));
  }
  return answer;
}

}  // namespace

AdapterAnswer askAdapter(const AdapterRequest& request, const std::string& stage, const Progress& progress) {
  const TemporaryFolder scratch;
  const fs::path folder = scratch.path();
  return readAnswer(
      askPython(std::string(request.adapter), writeRequest(request, folder), folder, stage, progress),
      folder);
}

}  // namespace quantscope
