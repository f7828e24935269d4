#include "core/model/model_traits.h"

#include "core/base/text.h"
#include "core/model/graph.h"
#include "core/model/network.h"

namespace quantscope {

std::string titleOfModel(const std::filesystem::path& path) {
  const std::string stem = lowercase(path.stem().string());
  if (!stem.starts_with("model") && !matchesGlob("*coder*model*", stem)) return path.filename().string();
  std::filesystem::path folder = std::filesystem::absolute(path).lexically_normal().parent_path();
  if (folder.filename() == "onnx") folder = folder.parent_path();
  // In the hub's cache: models--OWNER--NAME/snapshots/HASH.
  if (folder.parent_path().filename() == "snapshots") folder = folder.parent_path().parent_path();
  std::string name = folder.filename().string();
  if (name.starts_with("models--")) name.erase(0, name.rfind("--") + 2);
  return (name / path.filename()).string();
}

bool holdsALoop(const Model& model) {
  bool found = false;
  forEachGraph(model.network->proto.graph(), [&](const onnx::GraphProto& graph) {
    found = found || std::ranges::any_of(graph.node(), [](const auto& node) { return isOp(node, "Loop"); });
  });
  return found;
}

}  // namespace quantscope
