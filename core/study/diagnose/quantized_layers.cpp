#include "core/study/diagnose/quantized_layers.h"

#include <cmath>
#include <map>

#include "core/formats/convert.h"
#include "core/grids/grid.h"
#include "core/model/graph.h"
#include "core/model/slicer.h"

namespace quantscope {
namespace {

constexpr int64_t kLeastCodes = 32;
constexpr int kLongestDecoding = 32;  // nodes

// The inputs of an operator that takes codes as they are.
struct KernelForm {
  int codes;
  int scales;  // −1 where a later node applies them
  int zeroPoints;
};

const KernelForm* kernelOf(const onnx::NodeProto& node) {
  static const std::map<std::string_view, KernelForm> kKernels{{"QLinearConv", {3, 4, 5}},
                                                               {"QLinearMatMul", {3, 4, 5}},
                                                               {"QGemm", {3, 4, 5}},
                                                               {"MatMulInteger", {1, -1, 3}},
                                                               {"ConvInteger", {1, -1, 3}},
                                                               {"MatMulIntegerToFloat", {1, 3, 5}},
                                                               {"DynamicQuantizeMatMul", {1, 2, 3}},
                                                               {"MatMulNBits", {1, 2, 3}},
                                                               {"GatherBlockQuantized", {0, 2, 3}},
                                                               {"QAttention", {1, 4, 7}},
                                                               {"DynamicQuantizeLSTM", {1, 8, 9}}};
  const auto found = kKernels.find(node.op_type());
  return found == kKernels.end() ? nullptr : &found->second;
}

bool isHalf(ElementType type) {
  return type == ElementType::Float16 || type == ElementType::BFloat16;
}

std::string stemOf(const std::string& name) {
  for (const std::string_view suffix : {"_quantized", "_quant", "_Q4", "_Q8"}) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

std::string nameOfWidth(double bits) {
  return bits < 1.5 ? "binary" : bits < 2 ? "ternary" : "int" + std::to_string(std::lround(bits));
}

bool areEvenlySpaced(std::span<const float> values) {
  for (size_t i = 2; i < values.size(); ++i) {
    if (values[i] - values[i - 1] != values[1] - values[0]) return false;
  }
  return true;
}

// Follows codes through the nodes that decode them, to the one that computes with the result.
class Decoding {
 public:
  Decoding(const Network& network, const GraphIndex& index, const std::unordered_set<std::string>& constants,
           const onnx::TensorProto& codes)
      : network_(network),
        index_(index),
        constants_(constants),
        source_(network.sourceOf(codes)),
        layer_{.name = codes.name(),
               .format = std::string(nameOf(source_.type)),
               .bits = static_cast<double>(bitsOf(source_.type)),
               .shape = source_.shape,
               .bytes = source_.byteSize()} {}

  // None for zero points, scales, indices and the like.
  std::optional<std::pair<QuantizedLayer, const onnx::NodeProto*>> follow() {
    std::string value = layer_.name;
    for (int step = 0; step < kLongestDecoding && !isDone(); ++step) {
      const auto uses = index_.uses(value);
      auto use = std::ranges::find_if(uses, [](const GraphIndex::Use& each) { return kernelOf(*each.node); });
      if (use == uses.end()) use = uses.begin();
      if (use == uses.end() || !pass(*use->node, use->input)) return {};
      value = use->node->output(0);
    }
    if (!isDone()) return {};
    layer_.node = user_->name();
    layer_.op = user_->op_type();
    layer_.activations = activationsOf(*user_);
    return std::pair(layer_, user_);
  }

  // The codes are one more plane of those before them; see packing.h.
  bool addsToCodes() const { return addsToCodes_; }

 private:
  bool isDone() const { return user_ && decoded_; }

  bool pass(const onnx::NodeProto& node, int input) {
    if (const KernelForm* kernel = kernelOf(node)) {
      if (input != kernel->codes) return false;
      user_ = &node;
      const int64_t bits = intAttribute(node, "bits", 0);
      if (bits > 0 && !isPlane_) setWidth(static_cast<double>(bits), "uint" + std::to_string(bits));
      if (bits == 4 && isPlane_) setWidth(layer_.bits / 2, nameOfWidth(layer_.bits / 2));  // two codes a byte
      readGrid(node, kernel->scales < 0 ? stemOf(layer_.name) + "_scale" : node.input(kernel->scales),
               kernel->zeroPoints);
    } else if (isOp(node, "DequantizeLinear")) {
      if (input != 0) return false;
      readGrid(node, node.input(1), 2);
    } else if (isOp(node, "Gather") && input == 1) {
      if (decoded_ || isHalf(source_.type)) return false;
      readTable(node.input(0));
    } else if (traitsOf(node).arithmetic != Arithmetic::None && !decodes(node)) {
      if (!decoded_ && !computesBy(node, Arithmetic::Lookup)) return false;
      if (!user_) user_ = &node;
    } else {
      return decodes(node) && passArithmetic(node, input);
    }
    return true;
  }

  bool decodes(const onnx::NodeProto& node) const {
    return constants_.contains(node.output(0)) || (user_ && !decoded_);
  }

  bool passArithmetic(const onnx::NodeProto& node, int input) {
    if (isAnyOp(node, {"Sub", "Mul"}) && input == 1) return false;
    if (isOp(node, "Mod")) {
      const double bits = std::log2(index_.scalar(node.input(1)).value_or(256));
      setWidth(bits, nameOfWidth(bits));
    }
    addsToCodes_ |= isPlane_ && isOp(node, "Add") && input == 1;
    layer_.hasZeroPoints |= isOp(node, "Sub");
    decoded_ |= isHalf(source_.type) && isOp(node, "Cast");
    const onnx::TensorProto* scales =
        isOp(node, "Mul") && !decoded_ ? constantBehind(node.input(1)) : nullptr;
    if (scales && isFloat(network_.sourceOf(*scales).type)) {
      readGrid(node, scales->name(), 2);
    } else if (scales) {
      hasMultipliers_ = true;
    }
    return true;
  }

  // A table that is made from a list of values gives the digits of a byte.
  void readTable(const std::string& table) {
    const onnx::NodeProto* maker = index_.producer(table);
    const onnx::TensorProto* list =
        maker && isOp(*maker, "Gather") ? index_.constant(maker->input(0)) : nullptr;
    isPlane_ = list && isConvertible(network_.sourceOf(*list).type);
    const Tensor values = isPlane_ ? toFloat32(network_.sourceOf(*list).read()) : Tensor();
    const double bits = isPlane_ ? std::log2(values.size()) : layer_.bits;
    setWidth(bits, isPlane_ && areEvenlySpaced(values.floats())
                       ? nameOfWidth(bits)
                       : std::to_string(std::lround(bits)) + "-bit table");
  }

  void setWidth(double bits, std::string format) {
    layer_.bits = bits;
    layer_.format = std::move(format);
  }

  const onnx::TensorProto* constantBehind(std::string value) const {
    for (const onnx::NodeProto* node = index_.producer(value);
         node && isAnyOp(*node, {"Cast", "Gather", "Reshape"}); node = index_.producer(value))
      value = node->input(0);
    return index_.constant(value);
  }

  void readGrid(const onnx::NodeProto& node, const std::string& scales, int zeroInput) {
    decoded_ = true;
    if (const onnx::TensorProto* zeros =
            hasInput(node, zeroInput) ? constantBehind(node.input(zeroInput)) : nullptr) {
      const Tensor values = network_.sourceOf(*zeros).read();
      layer_.hasZeroPoints |= values.bytes().find_first_not_of('\0') != std::string_view::npos;
    }
    const onnx::TensorProto* stored = constantBehind(scales);
    if (!stored || !isConvertible(network_.sourceOf(*stored).type)) return;
    const Tensor values = toFloat32(network_.sourceOf(*stored).read());
    layer_.scaleCount = values.size();
    layer_.scales = extremes(values.floats());
    const int64_t block = intAttribute(node, "block_size", 0);
    layer_.granularity = block > 0            ? "block:" + std::to_string(block)
                         : hasMultipliers_    ? "block"
                         : values.size() == 1 ? "tensor"
                         : std::ranges::count(values.shape(), values.size()) > 0 ? "channel"
                                                                                 : "block";
  }

  std::string activationsOf(const onnx::NodeProto& user) const {
    const onnx::NodeProto* maker = index_.producer(user.input(0));
    if (user.op_type().starts_with("Dynamic") || (maker && isOp(*maker, "DynamicQuantizeLinear")))
      return "dynamic";
    // An activation's zero point has its type, and is the third input of a QuantizeLinear and of those that
    // read codes.
    const bool readsCodes = kernelOf(user) && kernelOf(user)->codes == 3;
    const onnx::NodeProto* holder = readsCodes ? &user
                                    : maker && isAnyOp(*maker, {"QuantizeLinear", "DequantizeLinear"})
                                        ? maker
                                        : nullptr;
    if (!holder || constants_.contains(user.input(0))) return "float";
    const onnx::TensorProto* zero = hasInput(*holder, 2) ? index_.constant(holder->input(2)) : nullptr;
    return std::string(nameOf(zero ? network_.sourceOf(*zero).type : ElementType::UInt8));
  }

  const Network& network_;
  const GraphIndex& index_;
  const std::unordered_set<std::string>& constants_;
  TensorSource source_;
  QuantizedLayer layer_;
  const onnx::NodeProto* user_ = nullptr;
  bool decoded_ = false;
  bool isPlane_ = false;
  bool addsToCodes_ = false;
  bool hasMultipliers_ = false;
};

}  // namespace

std::vector<QuantizedLayer> findQuantizedLayers(const Model& model) {
  const Network& network = *model.network;
  const GraphIndex index(network);
  const std::unordered_set<std::string> constants = constantValues(network);
  std::multimap<const onnx::NodeProto*, QuantizedLayer> byUser;
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const onnx::TensorProto& initializer : graph.initializer()) {
      const auto type = static_cast<ElementType>(initializer.data_type());
      if (type == ElementType::Bool || bitsOf(type) == 0 || bitsOf(type) > 16) continue;
      Decoding decoding(network, index, constants, initializer);
      auto found = decoding.follow();
      if (found && decoding.addsToCodes() && byUser.contains(found->second)) {
        QuantizedLayer& first = std::prev(byUser.upper_bound(found->second))->second;
        first.bits += found->first.bits;
        first.bytes += found->first.bytes;
        first.format = nameOfWidth(first.bits);
      } else if (found && network.sourceOf(initializer).size() >= kLeastCodes) {
        byUser.emplace(found->second, std::move(found->first));
      }
    }
  });
  std::vector<QuantizedLayer> layers;
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const onnx::NodeProto& node : graph.node()) {
      for (auto [at, end] = byUser.equal_range(&node); at != end; ++at)
        layers.push_back(std::move(at->second));
    }
  });
  return layers;
}

std::vector<std::optional<size_t>> matchFloatLayers(std::span<const QuantizedLayer> layers,
                                                    const Model& original) {
  std::unordered_map<std::string, size_t> byName;
  for (size_t i = 0; i < original.layers.size(); ++i) {
    if (!original.layers[i].quantizable) continue;
    byName.emplace(original.layers[i].value, i);
    for (const std::string& node : original.layers[i].nodes) byName.emplace(node, i);
  }
  byName.erase("");
  std::vector<std::optional<size_t>> matches;
  matches.reserve(layers.size());
  for (const QuantizedLayer& layer : layers) {
    std::optional<size_t>& match = matches.emplace_back();
    for (const std::string& name : {stemOf(layer.name), layer.node, stemOf(layer.node)}) {
      if (const auto found = byName.find(name); !match && found != byName.end()) match = found->second;
    }
  }
  return matches;
}

}  // namespace quantscope
