#include "core/study/activation_sites.h"

#include "core/calibrate/unfold.h"
#include "core/grids/codes.h"
#include "core/quantize/algorithms/fed_rows.h"
#include "core/quantize/placement/input_rounding.h"

namespace quantscope {
namespace {

using SiteKind = ActivationSite::Kind;

Tensor roundedByPair(const Tensor& value, const QdqPair& qdq) {
  const ChannelLayout layout =
      layoutOf(value.shape(), qdq.factors.empty() ? std::nullopt : std::optional(qdq.trailingAxes));
  // Codes of every type fit 16 signed bits, once unsigned ones are moved down.
  const int half = 1 << (bitsOf(codeTypeOf(qdq.type)) - 1);
  const bool isSigned = qdq.type == Activations::Int8 || qdq.type == Activations::Int16;
  Grid grid{.format = Format::Int16,
            .tiling = tile(layout, {}),
            .lowestCode = -half,
            .highestCode = half - 1,
            .scales = std::vector(layout.channels, qdq.params.scale),
            .zeroPoints = std::vector(layout.channels, qdq.params.zeroPoint - (isSigned ? 0 : half))};
  std::ranges::transform(grid.scales, qdq.factors, grid.scales.begin(), std::multiplies());
  return dequantize(quantize(value.floats(), grid).codes, grid);
}

class SiteFinder {
 public:
  explicit SiteFinder(const Encoding& encoding) : encoding_(encoding), model_(*encoding.prepared) {
    for (size_t layer = 0; layer < model_.layers.size(); ++layer) {
      for (const Product& product : model_.layers[layer].products) {
        products_.emplace(product.node, std::pair(layer, &product));
        if (product.isPlain()) addRunTimeScales(layer, product);
      }
    }
    // Backwards, so that a node without weights knows the layers that it is quantized for.
    for (const onnx::NodeProto& node : std::views::reverse(model_.network->proto.graph().node())) {
      if (node.output().empty()) continue;
      if (const auto source = encoding.sourcePairs.find(node.output(0)); source != encoding.sourcePairs.end())
        addSource(node, *source->second);
      if (const auto own = encoding.nodes.find(node.output(0)); own != encoding.nodes.end())
        addReads(node, own->second);
    }
  }

  std::vector<ActivationSite> sites;
  std::vector<Perturbation> perturbations;

 private:
  void addRunTimeScales(size_t layer, const Product& product) {
    const GradientTap tap{product.node->output(0), 0, product.input()};
    sites.push_back({SiteKind::Dynamic, {layer}});
    perturbations.push_back({tap, fingerprint("dynamic"), 0, [](const Tensor& value) {
                               return roundedRows(value, value, nullptr, Activations::Dynamic);
                             }});
    sites.push_back({SiteKind::Blocks, {layer}});
    perturbations.push_back(inputRounding(product));
  }

  void addPair(const GradientTap& tap, const QdqPair& qdq, std::optional<int> trailingAxes,
               const std::set<size_t>& layers) {
    if (layers.empty()) return;
    sites.push_back({SiteKind::Pair, {layers.begin(), layers.end()}, bitsOf(codeTypeOf(qdq.type))});
    perturbations.push_back({tap, identityOf(qdq), trailingAxes,
                             [qdq](const Tensor& value) { return roundedByPair(value, qdq); }});
  }

  // The layers that read the value's pair, or else the nearest that follow.
  std::set<size_t> ownersOf(const std::string& value) const {
    for (const auto* owners : {&readers_, &followers_}) {
      if (const auto found = owners->find(value); found != owners->end()) return found->second;
    }
    return {};
  }

  void addSource(const onnx::NodeProto& node, const QdqPair& qdq) {
    std::set<size_t> layers =
        qdq.writer && !readers_.contains(qdq.value) ? std::set<size_t>() : ownersOf(qdq.value);
    if (qdq.writer) layers.insert(*qdq.writer);
    const auto trailingAxes =
        qdq.writer ? std::optional(model_.layers[*qdq.writer].products.front().trailingAxes) : std::nullopt;
    // What is only moved lies on its grid already.
    if (traitsOf(node).grid != GridFlow::Moves)
      addPair({.of = qdq.value, .beside = qdq.value}, qdq, trailingAxes, layers);
  }

  void addReads(const onnx::NodeProto& node, const NodeEncoding& encoded) {
    const auto product = products_.find(&node);
    const bool isProduct = product != products_.end();
    const std::set<size_t> layers =
        isProduct ? std::set{product->second.first} : ownersOf(model_.afterClamp(node.output(0)));
    for (int input = 0; input < std::ssize(encoded.reads); ++input) {
      const QdqPair* qdq = encoded.reads[input].get();
      if (!qdq || layers.empty()) continue;
      (isProduct || traitsOf(node).grid == GridFlow::Moves ? readers_ : followers_)[qdq->value].insert(
          layers.begin(), layers.end());
      if (!qdq->atSource)
        addPair({node.output(0), input, qdq->value}, *qdq,
                isProduct ? std::optional(product->second.second->trailingAxes) : std::nullopt, layers);
    }
  }

  const Encoding& encoding_;
  const PreparedModel& model_;
  std::unordered_map<const onnx::NodeProto*, std::pair<size_t, const Product*>> products_;
  std::unordered_map<std::string, std::set<size_t>> readers_;
  std::unordered_map<std::string, std::set<size_t>> followers_;
};

}  // namespace

std::pair<std::vector<ActivationSite>, std::vector<Perturbation>> findActivationSites(
    const Encoding& encoding) {
  SiteFinder finder(encoding);
  return {std::move(finder.sites), std::move(finder.perturbations)};
}

}  // namespace quantscope
