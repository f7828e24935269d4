#include "core/study/estimate.h"

#include "core/backend/onnxruntime.h"
#include "core/base/chunks.h"
#include "core/model/network_writer.h"
#include "core/quantize/quantizer.h"

namespace quantscope {
namespace {

// What is widened or unpacked at load stays so.
int64_t memoryBytesOf(const LayerEncoding& layer, const PreparedLayer& prepared, int64_t storedBytes) {
  const auto [outer, channels, inner] = prepared.layout;
  if (layer.packing) {
    const int64_t size = packedBlockSize(layer.scheme.granularity, outer * inner);
    const int64_t blocks = channels * divideUp(outer * inner, size);
    // The kernel has a layout of its own, so a lookup needs a second copy.
    return blocks * (size * layer.packing.bits / 8 + 4) * (prepared.gathered ? 2 : 1);
  }
  if (layer.widened) return prepared.layout.size() + 4 * std::ssize(layer.weight->grid.kernelScales());
  const bool onlyByRows = std::ranges::all_of(
      prepared.users, [](const onnx::NodeProto* user) { return computesBy(*user, Arithmetic::Lookup); });
  const bool isDecoded = layer.form == WeightForm::Unpacked && !onlyByRows && !layer.usesIntegerKernel();
  return isDecoded ? prepared.values.byteSize() : storedBytes;
}

LayerEstimate estimateLayer(const Layer& stored, const PreparedLayer& prepared, const LayerEncoding& layer,
                            const Plan& plan) {
  LayerEstimate estimate{.scheme = layer.scheme,
                         .notes = layer.notes,
                         .bytes = stored.source.byteSize(),
                         .memoryBytes = stored.source.byteSize(),
                         .integerKernel = layer.usesIntegerKernel(),
                         .offIntegerPath = layer.offIntegerPath};
  if (!stored.quantizable) {
    estimate.notes = {{Diagnostic::Kind::NotAWeight, stored.reason}};
  } else if (!layer.weight && stored.source.size() < plan.minElements && !plan.layers.contains(stored.id)) {
    estimate.notes = {{Diagnostic::Kind::TooSmall, "With fewer than " + std::to_string(plan.minElements) +
                                                       " weights, it is not worth quantizing."}};
  }
  if (!layer.weight) return estimate;

  const Grid& grid = layer.weight->grid;
  estimate.bytes =
      storedBytes(grid) +
      (layer.form == WeightForm::Trainable ? layer.values.byteSize() - layer.weight->codes.byteSize() : 0);
  estimate.memoryBytes = memoryBytesOf(layer, prepared, estimate.bytes);
  estimate.error = layer.weight->error;
  if (!grid.scales.empty())
    estimate.step = grid.step(std::ranges::max_element(grid.scales) - grid.scales.begin());
  estimate.errorBound = estimate.step / 2;
  return estimate;
}

}  // namespace

Estimate estimateOf(const AppliedPlan& applied, const Plan& plan) {
  const Encoding& encoding = applied.encoding;
  const Network& network = applied.network();
  Estimate estimate{.fileBytes = writtenSize(network),
                    .opset = network.opset(),
                    .usesSamples = encoding.usesSamples(),
                    .warnings = encoding.warnings};
  for (const auto& [result, node] : encoding.nodes) {
    if (node.fused || std::ranges::count(node.reads, nullptr) < std::ssize(node.reads))
      estimate.integerResults.insert(result);
  }
  for (const auto& [result, qdq] : encoding.sourcePairs) estimate.integerResults.insert(result);
  if (encoding.precisions) estimate.islands = encoding.precisions->islands;
  estimate.memoryBytes = estimate.fileBytes;
  double weights = 0;
  double bits = 0;
  for (size_t i = 0; i < encoding.layers.size(); ++i) {
    const Layer& stored = encoding.model->layers[i];
    estimate.layers.push_back(estimateLayer(stored, encoding.prepared->layers[i], encoding.layers[i], plan));
    estimate.memoryBytes += estimate.layers.back().memoryBytes - estimate.layers.back().bytes;
    if (!stored.quantizable) continue;
    weights += static_cast<double>(stored.source.size());
    bits += 8 * static_cast<double>(estimate.layers.back().bytes);
  }
  if (weights > 0) {
    estimate.bitsPerWeight = bits / weights;
  } else {
    estimate.warnings.push_back(
        {Diagnostic::Kind::NotAWeight, "The model has no float weights that can be quantized."});
  }
  return estimate;
}

Estimate estimatePlan(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  return estimateOf(*workspace.quantizer().apply(plan, progress), plan);
}

}  // namespace quantscope
