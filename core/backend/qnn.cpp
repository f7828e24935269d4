#include <cmath>

#include "core/backend/backend.h"
#include "core/prepare/prepared_model.h"

namespace quantscope {
namespace {

using Kind = Granularity::Kind;

// The Hexagon NPU, through ONNX Runtime's QNN provider. A form that it refuses can fail the whole load.
class Qnn : public Backend {
 public:
  Qnn() {
    using enum Format;
    name = "qnn";
    runtime = "QNN";
    limits = {.formats = {Int8, UInt8, Int4, Fp16, Float},
              .activations = {Activations::Float, Activations::UInt8, Activations::UInt16},
              .blockFormats = {Float},
              .reason =
                  "QNN takes only int8, uint8 and int4 weights besides fp16 and float, no blocks, and "
                  "uint8, uint16 or float activations."};
    qdq = {.reach = QdqRules::Reach::Everything, .floatScales = true};
    adapter = "quantscope.prove_qnn";
  }

  bool isProvider(std::string_view provider) const override { return provider == "QNNExecutionProvider"; }

  // Its tables for these yield codes on one fixed grid.
  std::optional<Interval> fixedRangeOf(const onnx::NodeProto& node, int bits) const override {
    const float step = std::exp2(-static_cast<float>(bits));
    if (isOp(node, "Sigmoid")) return Interval{0, 1 - step};
    if (isOp(node, "Tanh")) return Interval{-1, 1 - 2 * step};
    return std::nullopt;
  }

  // An operator with float inputs computes in fp16, and wants its weights as float constants.
  WeightForm formOf(const FormCase& weight) const override {
    const bool onIntegers = weight.lookedUp || weight.scheme.isCalibrated();
    return onIntegers && weight.direct ? WeightForm::Dequantize : WeightForm::Unpacked;
  }

  void fitToKernels(Scheme& scheme, const PreparedLayer& layer, Diagnostics& notes) const override {
    const auto note = [&](const char* message) { notes.push_back({Diagnostic::Kind::Substitute, message}); };
    // It looks up no floats. The rows are converted to the activations' grid, which must be of another type,
    // or the two pairs would be merged.
    if (layer.gathered && (scheme.format == Format::UInt8 || scheme.format == Format::Fp16)) {
      note("QNN's compiler fails on an embedding of uint8 or fp16, so int8 is used.");
      scheme.symmetry = scheme.isSymmetric() ? Symmetry::Symmetric : Symmetry::Asymmetric;
      scheme.format = Format::Int8;
    }
    if (!infoOf(scheme.format).hasScale()) {
      if (scheme.format != Format::Fp16 || !scheme.isCalibrated()) return;
      note("Activations stay float: QNN multiplies quantized ones only by integer weights.");
      scheme.activations = Activations::Float;
      return;
    }
    if (!scheme.isCalibrated() && !layer.gathered) return;
    if (scheme.granularity.kind != Kind::Tensor && (layer.gathered || isGroupedTransposed(layer))) {
      note("QNN takes one scale for all of an embedding or a grouped ConvTranspose.");
      scheme.granularity = {Kind::Tensor};
    }
    if (scheme.granularity.kind == Kind::Tensor && scheme.format == Format::Int4) {
      note("QNN takes int4 only with a scale for each channel, so int8 is used.");
      scheme.format = Format::Int8;
    }
    if (scheme.granularity.kind == Kind::Channel &&
        (scheme.format == Format::UInt8 || !scheme.isSymmetric())) {
      note("QNN takes a scale for each channel only with signed, symmetric weights, so those are used.");
      if (scheme.format == Format::UInt8) scheme.format = Format::Int8;
      scheme.symmetry = Symmetry::Symmetric;
    }
  }

 private:
  static bool isGroupedTransposed(const PreparedLayer& layer) {
    return std::ranges::any_of(layer.products, [](const Product& product) {
      return product.isTransposedConvolution() && product.groups > 1;
    });
  }
};

}  // namespace

const Backend& qnnBackend() {
  static const Qnn kBackend;
  return kBackend;
}

}  // namespace quantscope
