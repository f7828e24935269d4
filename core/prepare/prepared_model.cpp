#include "core/prepare/prepared_model.h"

#include <algorithm>

#include "core/model/weight_uses.h"
#include "core/run/segmentation.h"

namespace quantscope {
namespace {

const onnx::NodeProto* clampAfter(const GraphIndex& index, const std::string& value) {
  const onnx::NodeProto* reader = index.soleReader(value);
  return reader && traitsOf(*reader).clamps && reader->input(0) == value ? reader : nullptr;
}

bool isBias(const GraphIndex& index, const std::string& value, int64_t channels) {
  const onnx::TensorProto* constant = index.constant(value);
  return constant && constant->dims_size() > 0 && *constant->dims().rbegin() == channels &&
         elementCount({constant->dims().begin(), constant->dims().end()}) == channels;
}

void findBias(Product& product, const GraphIndex& index, int64_t channels) {
  const onnx::NodeProto& node = *product.node;
  if (product.activationInput != 0) return;
  if (const int slot = traitsOf(node).biasInput; slot != OperatorTraits::kNoInput) {
    const bool unscaled = floatAttribute(node, "alpha", 1) == 1 && floatAttribute(node, "beta", 1) == 1;
    if (unscaled && hasInput(node, slot) && isBias(index, node.input(slot), channels)) {
      product.biasNode = &node;
      product.biasInput = slot;
    }
  } else if (const onnx::NodeProto* add = index.soleReader(node.output(0)); add && isOp(*add, "Add")) {
    product.biasInput = add->input(0) == node.output(0) ? 1 : 0;
    if (isBias(index, add->input(product.biasInput), channels)) product.biasNode = add;
  }
}

std::optional<Product> productOf(const WeightUse& use, const PreparedLayer& layer, const GraphIndex& index) {
  const onnx::NodeProto& node = *use.node;
  if (!traitsOf(node).isProduct()) return std::nullopt;
  Product product{.node = &node, .activationInput = 1 - use.input};
  if (index.constant(product.input())) return std::nullopt;

  const Shape& shape = layer.values.shape;
  if (traitsOf(node).convolves()) {
    if (shape.size() < 3) return std::nullopt;
    product.trailingAxes = static_cast<int>(shape.size()) - 2;
    product.groups = intAttribute(node, "group", 1);
    product.taps = elementCount({shape.begin() + 2, shape.end()});
    if (product.groups < 1 || shape[0] % product.groups != 0) return std::nullopt;
  } else if (product.activationInput == 0) {
    product.trailingAxes = intAttribute(node, "transA", 0) ? 1 : 0;
  } else {
    product.trailingAxes = intAttribute(node, "transB", 0) ? 0 : 1;
  }
  product.transposed = product.activationInput == 0 && shape.size() == 2 && layer.channelAxis == 0;
  findBias(product, index, layer.layout.channels);
  product.clamp = clampAfter(index, product.result());
  return product;
}

bool seeAlike(const Product& a, const Product& b) {
  return a.activationInput == b.activationInput && a.groups == b.groups &&
         a.isTransposedConvolution() == b.isTransposedConvolution();
}

bool transposes(const onnx::NodeProto* node, const std::string& matrix) {
  return node && isOp(*node, "Transpose") && node->input(0) == matrix &&
         intsAttribute(*node, "perm") == Shape{1, 0};
}

// Whether the use reads the tensor, or its transpose, and takes the same channels from it as the first use.
bool sharesChannels(const WeightUse& use, const std::string& name, const PreparedLayer& layer,
                    const GraphIndex& index) {
  const std::string& operand = use.node->input(use.input);
  const bool turned = transposes(index.producer(operand), name);
  if (operand != name && !turned) return false;
  const int64_t rank = std::ssize(layer.values.shape);
  const auto axis = traitsOf(*use.node).roleOf(*use.node, use.input, layer.values.shape).channelAxis;
  if (!axis || rank != 2) return !turned;
  return ((*axis + rank) % rank + turned) % rank == layer.channelAxis;
}

std::vector<Product> productsOf(const std::string& name, const Weight& weight, const PreparedLayer& layer,
                                const PreparedModel& model) {
  if (layer.values.type != ElementType::Float32 && layer.values.type != ElementType::Float16) return {};
  std::vector<Product> products;
  for (const WeightUse& use : weight.uses) {
    if (!sharesChannels(use, name, layer, model.index)) continue;
    std::optional<Product> product = productOf(use, layer, model.index);
    if (product) product->nested = model.index.graphOf(*use.node) != &model.network->proto.graph();
    if (product && (product->nested || !layer.direct) &&
        (!product->isPlain() || layer.values.shape.size() != 2))
      product.reset();
    // The channels are those of the first use.
    if (!product && products.empty() && !computesBy(*use.node, Arithmetic::Lookup)) return {};
    if (product && (products.empty() || seeAlike(products.front(), *product))) products.push_back(*product);
  }
  return products;
}

bool isPackable(const std::string& name, const PreparedLayer& layer, const GraphIndex& index) {
  const auto isPlainUse = [&](const GraphIndex::Use& use) {
    const auto product = std::ranges::find(layer.products, use.node, &Product::node);
    return product != layer.products.end() && product->isPlain() && use.input == 1;
  };
  const auto isServed = [&](const GraphIndex::Use& use) {
    if (transposes(use.node, name))
      return !index.isOutput(use.node->output(0)) &&
             std::ranges::all_of(index.uses(use.node->output(0)), isPlainUse);
    if (!computesBy(*use.node, Arithmetic::Lookup)) return isPlainUse(use);
    return use.input == 0 && layer.channelAxis == 0 && intAttribute(*use.node, "axis", 0) % 2 == 0 &&
           std::ranges::count(layer.users, use.node) > 0;
  };
  return layer.dense && !index.isOutput(name) && std::ranges::all_of(index.uses(name), isServed);
}

PreparedLayer describe(const Layer& stored, const Weight& weight, const PreparedModel& model) {
  PreparedLayer layer{.values = model.network->sourceOf(*model.index.constant(stored.value)),
                      .layout = weight.layout,
                      .channelAxis = weight.channelAxis};
  layer.differsFromStored = layer.values.identity != stored.source.identity;
  for (const WeightUse& use : weight.uses) {
    layer.users.push_back(use.node);
    layer.direct &= use.node->input(use.input) == stored.value;
    layer.gathered |= computesBy(*use.node, Arithmetic::Lookup);
  }
  layer.products = productsOf(stored.value, weight, layer, model);
  layer.dense =
      !layer.products.empty() && (layer.products.front().isConvolution() || layer.values.shape.size() == 2);
  layer.packable = isPackable(stored.value, layer, model.index);
  return layer;
}

// The values that a normalization leads to. Spelled out, one divides by a root of a mean.
std::unordered_set<std::string> normalizedValues(const Network& network) {
  std::unordered_set<std::string> averaged;
  std::unordered_set<std::string> normalized;
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const onnx::NodeProto& node : graph.node()) {
      const auto reads = [&](const std::unordered_set<std::string>& values) {
        return std::ranges::any_of(node.input(),
                                   [&](const std::string& input) { return values.contains(input); });
      };
      const bool perSample = traitsOf(node).normalizes && !isOp(node, "BatchNormalization");
      if (isOp(node, "ReduceMean") || (isOp(node, "Add") && reads(averaged)))
        averaged.insert(node.output().begin(), node.output().end());
      if (perSample || reads(normalized) || (isOp(node, "Sqrt") && reads(averaged)))
        normalized.insert(node.output().begin(), node.output().end());
    }
  });
  return normalized;
}

}  // namespace

PreparedModel::PreparedModel(const Model& model, std::shared_ptr<const Network> prepared)
    : network(std::move(prepared)), index(*network), layers(model.layers.size()) {
  const auto weights = findWeights(*network, index);
  const std::unordered_set<std::string> normalized = normalizedValues(*network);
  std::unordered_set<std::string> operands;
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto weight = weights.find(model.layers[i].value);
    if (!model.layers[i].quantizable || weight == weights.end() || !index.constant(weight->first)) continue;
    layers[i] = describe(model.layers[i], weight->second, *this);
    layers[i].afterNormalization = std::ranges::all_of(layers[i].users, [&](const onnx::NodeProto* user) {
      return traitsOf(*user).readsTables() || normalized.contains(user->input(0));
    });
    // A quantized lookup no longer reads the table by its name, so that would be no steady place to cut. And
    // a Resize does not load apart from the shape arithmetic before it.
    if (std::ranges::any_of(layers[i].users,
                            [](const onnx::NodeProto* user) { return traitsOf(*user).readsTables(); }))
      continue;
    for (const WeightUse& use : weight->second.uses) operands.insert(use.node->input(use.input));
  }
  cuts = chooseCuts(*network, operands);
  for (const std::string& weight : Cuts(cuts)) cuts.insert(weight + kPackedSuffix);
  segmentation = std::make_shared<Segmentation>(network, cuts);
}

const std::string& PreparedModel::afterClamp(const std::string& value) const {
  const onnx::NodeProto* clamp = clampAfter(index, value);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): either name belongs to the graph
  return clamp ? clamp->output(0) : value;
}

}  // namespace quantscope
