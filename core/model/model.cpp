#include "core/model/model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/model/cache_shapes.h"
#include "core/model/constant_views.h"
#include "core/model/feedback.h"
#include "core/model/flatten.h"
#include "core/model/layer_roles.h"
#include "core/model/layers.h"
#include "core/model/limits.h"
#include "core/model/read_structure.h"
#include "core/model/value_types.h"

namespace quantscope {
namespace {

constexpr const char* kDefaultDomain = "ai.onnx";

// Keeps the stored order wherever it is valid.
void sortNodes(onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, int> producers;
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& output : graph.node(i).output()) producers[output] = i;
  }
  enum class State { Unseen, Open, Placed };
  std::vector<State> states(graph.node_size());
  std::vector<onnx::NodeProto*> order;
  std::vector<std::pair<int, std::vector<std::string>>> stack;  // nodes, with the values yet to follow
  const auto open = [&](int node) {
    states[node] = State::Open;
    stack.emplace_back(node, valuesReadBy(graph.node(node)));
  };
  for (int root = 0; root < graph.node_size(); ++root) {
    if (states[root] == State::Unseen) open(root);
    while (!stack.empty()) {
      auto& [node, values] = stack.back();
      if (values.empty()) {
        states[node] = State::Placed;
        order.push_back(graph.mutable_node(node));
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(values.back());
      values.pop_back();
      if (producer == producers.end() || states[producer->second] == State::Placed) continue;
      if (states[producer->second] == State::Open) {
        throw InputError(
            fmt::format("Its nodes form a cycle: the value \"{}\" depends on itself. Export the model again.",
                        printable(producer->first)));
      }
      open(producer->second);
    }
  }
  std::ranges::copy(order, graph.mutable_node()->pointer_begin());
}

std::map<std::string, int64_t> opsetsOf(const onnx::ModelProto& stored) {
  if (stored.opset_import().empty() && stored.ir_version() >= 3) {
    throw InputError(
        "It is incomplete: it names no opset, so it was probably truncated. Export or download it again.");
  }
  std::map<std::string, int64_t> opsets;
  const auto add = [&](const auto& imports) {
    for (const auto& entry : imports) {
      if (entry.version() < 0 || entry.version() > INT32_MAX) {
        throw InputError(
            fmt::format("It names the impossible opset {}. Export the model again.", entry.version()));
      }
      opsets.try_emplace(entry.domain().empty() ? kDefaultDomain : entry.domain(), entry.version());
    }
  };
  add(stored.opset_import());
  for (const auto& function : stored.functions()) add(function.opset_import());
  return opsets;
}

// Every domain that a node uses needs an import, and the default one is needed to quantize.
void importOpsets(onnx::ModelProto& proto, std::map<std::string, int64_t> opsets) {
  constexpr int64_t kOpsetIfUnused = 13;
  opsets.try_emplace(kDefaultDomain, proto.ir_version() < 3 ? 1 : kOpsetIfUnused);
  forEachGraph(proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const auto& node : graph.node()) {
      if (!node.domain().empty()) opsets.try_emplace(node.domain(), 1);
    }
  });
  proto.clear_opset_import();
  const auto import = [&](const std::string& domain, int64_t version) {
    auto& entry = *proto.add_opset_import();
    entry.set_domain(domain);
    entry.set_version(version);
  };
  import("", opsets.extract(kDefaultDomain).mapped());
  for (const auto& [domain, version] : opsets) import(domain, version);
}

// ONNX Runtime fails to load a DequantizeLinear that is followed by a Transpose without `perm`.
void spellOutTransposes(Network& network) {
  std::vector<onnx::NodeProto*> nodes;
  editEachGraph(*network.proto.mutable_graph(), [&](onnx::GraphProto& graph) {
    for (auto& node : *graph.mutable_node()) {
      if (isOp(node, "Transpose") && node.output_size() == 1 && !findAttribute(node, "perm"))
        nodes.push_back(&node);
    }
  });
  if (nodes.empty()) return;
  const ConstantViews views(network, GraphIndex(network));
  for (onnx::NodeProto* node : nodes) {
    const ConstantView* view = views.find(node->output(0));
    if (view && view->isExact && !view->shape.empty()) setIntsAttribute(*node, "perm", *view->inputAxes);
  }
}

// An input with a default, such as an adapter, stays one, and so stays float. But where such matrices are
// most of the model, an exporter has listed its weights, and nothing would be left to quantize. Returns their
// names.
std::vector<std::string> dropListedWeights(onnx::GraphProto& graph) {
  std::unordered_set<std::string_view> fed;
  for (const auto& input : graph.input()) fed.insert(input.name());
  std::vector<std::string> names;
  int64_t lead = 0;  // in elements, of the listed matrices over the others
  forEachGraph(graph, [&](const onnx::GraphProto& each) {
    for (const auto& tensor : each.initializer()) {
      if (tensor.dims_size() < 2) continue;
      const int64_t size = elementCount({tensor.dims().begin(), tensor.dims().end()});
      const bool isListed =
          fed.contains(tensor.name()) && isFloat(static_cast<ElementType>(tensor.data_type()));
      lead += isListed ? size : -size;
      if (isListed) names.push_back(tensor.name());
    }
  });
  if (lead <= 0) return {};
  const std::unordered_set<std::string_view> weights(names.begin(), names.end());
  auto& inputs = *graph.mutable_input();
  const auto isWeight = [&](const auto& input) { return weights.contains(input.name()); };
  inputs.erase(std::ranges::remove_if(inputs, isWeight).begin(), inputs.end());
  return names;
}

Port checkedPort(const onnx::ValueInfoProto& declaration) {
  const int rank = declaration.type().tensor_type().shape().dim_size();
  if (rank <= limits::kRank) return portOf(declaration);
  throw InputError(fmt::format("The value \"{}\" has {} dimensions, and the limit on rank is {}.",
                               printable(declaration.name()), rank, limits::kRank));
}

Model read(const std::filesystem::path& path, const Progress& progress) {
  const auto file = std::make_shared<const InputFile>(path);
  auto [stored, nodeCount] = readStructure(*file, progress);
  if (stored.graph().output().empty()) throw InputError("Its graph has no outputs. Export the model again.");
  Model model{.path = path,
              .fileBytes = file->size(),
              .name = stored.graph().name(),
              .producer = std::string(trimmed(stored.producer_name() + " " + stored.producer_version())),
              .irVersion = stored.ir_version(),
              .opsets = opsetsOf(stored),
              .nodeCount = nodeCount};

  TensorStore store(file);
  auto [network, origins] = flatten(stored, store, progress);
  for (const auto& data : store.dataFiles()) {
    model.dataFiles.push_back(data->path());
    model.fileBytes += data->size();
  }
  stored.clear_functions();
  stored.set_allocated_graph(network.proto.release_graph());
  network.proto = std::move(stored);
  importOpsets(network.proto, model.opsets);
  network.proto.set_ir_version(std::max<int64_t>(model.irVersion, 4));

  onnx::GraphProto& graph = *network.proto.mutable_graph();
  editEachGraph(graph, sortNodes);
  if (const std::vector<std::string> dropped = dropListedWeights(graph); !dropped.empty()) {
    model.notes.push_back(
        fmt::format("The file lists most of its weights as inputs. In an export, {} can no longer be fed.",
                    listed(dropped)));
  }
  spellOutTransposes(network);
  progress.throwIfStopped();
  model.layers = listLayers(network, origins);
  assignRoles(model.layers, network);
  for (const auto& input : graph.input()) {
    if (!origins.contains(input.name())) model.inputs.push_back(checkedPort(input));
  }
  closeCacheShapes(model.inputs, path);
  for (const auto& output : graph.output()) model.outputs.push_back(checkedPort(output));
  linkStates(model.inputs, model.outputs);
  for (const auto& entry : network.proto.metadata_props()) model.metadata[entry.key()] = entry.value();
  model.network = std::make_shared<const Network>(std::move(network));
  return model;
}

}  // namespace

int64_t loadedBytes(const Model& model) {
  int64_t weights = 0;
  for (const Layer& layer : model.layers) weights += layer.source.size();
  return std::max(model.fileBytes, 4 * weights);
}

std::string describe(const Port& port) {
  if (port.type == ElementType::Undefined) return "not a tensor";
  if (!port.shape) return fmt::format("{} of any shape", nameOf(port.type));
  std::vector<std::string> sizes;
  for (size_t i = 0; i < port.shape->size(); ++i) {
    const int64_t size = (*port.shape)[i];
    const bool isNamed = i < port.dimensionNames.size() && !port.dimensionNames[i].empty();
    sizes.push_back(size >= 0 ? std::to_string(size) : isNamed ? printable(port.dimensionNames[i]) : "?");
  }
  if (sizes.empty()) sizes.emplace_back("scalar");
  return fmt::format("{} {}", nameOf(port.type), fmt::join(sizes, "×"));
}

std::shared_ptr<const Model> readModel(const std::filesystem::path& path, const Progress& progress) {
  try {
    return std::make_shared<const Model>(read(path, progress));
  } catch (const InputError& error) {
    const std::string shown = printable(path.string());
    if (std::string_view(error.what()).starts_with("The file " + shown + " ")) throw;
    throw InputError(fmt::format("Cannot open {}. {}", shown, error.what()));
  }
}

}  // namespace quantscope
