#include "core/model/layer_titles.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <unordered_map>

#include "core/base/parse.h"

namespace quantscope {
namespace {

std::string_view stemOf(std::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

// As in "onnx::MatMul_9568", "val_31" or "1043". Merged decoders add an ending to the first kind.
bool isMadeUp(std::string_view name) {
  const std::string_view stem = stemOf(name);
  return name.starts_with("onnx::") ||
         (stem.size() < name.size() && (stem.empty() || stem == "val_" || stem == "_v_"));
}

// optimum gives this ending to the weights that the branches of a merged decoder share.
std::string withoutMergedEnding(const std::string& name) {
  constexpr std::string_view kEnding = "_merged_";
  const std::string_view stem = stemOf(name);
  const bool isMerged = stem.size() < name.size() && stem.size() > kEnding.size() && stem.ends_with(kEnding);
  return isMerged ? name.substr(0, stem.size() - kEnding.size()) : name;
}

// TorchScript's exporter names a node "/model/layers.11/mlp/down_proj/MatMul".
std::string moduleInName(std::string_view node) {
  std::vector<std::string_view> path = split(node, "/");
  path.pop_back();
  std::erase(path, "");
  // A child of a Sequential repeats its parent: "layer1/layer1.0".
  for (size_t i = path.size(); i-- > 1;) {
    if (path[i].starts_with(std::string(path[i - 1]) + "."))
      path.erase(path.begin() + static_cast<int64_t>(i) - 1);
  }
  return fmt::format("{}", fmt::join(path, "."));
}

// torch.export's lists the modules around it and then the operation: "['', 'mlp', 'mlp.down_proj',
// 'linear']".
std::string moduleInScopes(std::string_view scopes) {
  const std::vector<std::string_view> pieces = split(scopes, "'");
  return pieces.size() >= 5 ? std::string(pieces.end()[-4]) : "";
}

}  // namespace

std::string moduleOf(const onnx::NodeProto& node) {
  constexpr std::string_view kWrapper = "model.";
  std::string module = moduleInName(node.name());
  for (const auto& entry : node.metadata_props()) {
    if (entry.key() == "pkg.torch.onnx.name_scopes") module = moduleInScopes(entry.value());
  }
  return module.starts_with(kWrapper) ? module.substr(kWrapper.size()) : module;
}

void assignTitles(std::vector<Layer>& layers) {
  std::unordered_map<std::string, int> uses;
  const auto keyOf = [](const Layer& layer) { return layer.id.graph + '\0' + layer.title; };
  for (Layer& layer : layers) {
    if (!layer.quantizable || !isMadeUp(layer.id.name) || layer.title.empty())
      layer.title = withoutMergedEnding(layer.id.name);
    ++uses[keyOf(layer)];
  }
  // A module with several weights, such as an LSTM, does not tell them apart.
  for (Layer& layer : layers) {
    if (uses[keyOf(layer)] > 1 && layer.title != layer.id.name) layer.title += "." + layer.id.name;
  }
}

}  // namespace quantscope
