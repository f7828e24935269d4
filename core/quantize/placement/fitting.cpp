#include "core/quantize/placement/fitting.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/formats/packing.h"
#include "core/prepare/raise_opset.h"

namespace quantscope {
namespace {

using Kind = Granularity::Kind;

constexpr int kLowestRunnableOpset = 7;
constexpr int kUnpackingOpset = 11;
constexpr int kPerChannelOpset = 13;
constexpr int kByteArithmeticOpset = 14;
constexpr int kLayerNormOpset = 18;  // from which a spelled-out one is formed, whose kernel sums in float32
constexpr int kHalfScaleOpset = 19;
constexpr int kBlockOpset = 21;

int opsetFor(Activations type) {
  if (type == Activations::Float) return 0;
  return bitsOf(codeTypeOf(type)) > 8 ? kBlockOpset : kUnpackingOpset;
}

int opsetFor(const Scheme& scheme, WeightForm form) {
  const FormatInfo& format = infoOf(scheme.format);
  if (format.coding == Coding::Kept) return 0;
  if (format.coding == Coding::Cast) return std::max(format.nativeOpset, kLowestRunnableOpset);
  const Kind kind = scheme.granularity.kind;
  if (form == WeightForm::Unpacked)
    return format.bits < 8 || kind == Kind::Block ? kUnpackingOpset : kLowestRunnableOpset;
  return std::max(format.nativeOpset, kind == Kind::Block     ? kBlockOpset
                                      : kind == Kind::Channel ? kPerChannelOpset
                                                              : 0);
}

// Codes that are widened at load come in several planes, or with zero points or multipliers, unless they are
// of the plainest kind.
int opsetToWiden(const Scheme& scheme) {
  const bool isPlain = planesOf(scheme.format).size() == 1 && scheme.isSymmetric() &&
                       !infoOf(scheme.format).isUnsigned() && scheme.granularity.kind != Kind::Block;
  return isPlain ? kPerChannelOpset : kByteArithmeticOpset;
}

int opsetToPack(const Scheme& scheme) {
  if (infoOf(scheme.format).bits >= 8) return 0;
  return planesOf(scheme.format).size() > 1 ? kByteArithmeticOpset : kUnpackingOpset;
}

int opsetForFloat16(const Scheme& scheme, WeightForm form) {
  const bool dequantizes =
      scheme.isCalibrated() || (infoOf(scheme.format).hasScale() && form != WeightForm::Unpacked);
  return dequantizes ? kHalfScaleOpset : kLayerNormOpset;
}

bool quantizesActivations(const Plan& plan) {
  const auto quantizes = [](const Scheme& scheme) { return scheme.activations != Activations::Float; };
  return quantizes(plan.defaults) ||
         std::ranges::any_of(plan.layers, [&](auto& entry) { return quantizes(entry.second); });
}

WeightForm formFor(const FormCase& weight, const Plan& plan, const Backend& backend) {
  if (!infoOf(weight.scheme.format).canDequantize()) return WeightForm::Unpacked;
  const WeightForm form = backend.formOf(weight);
  return plan.plainDequantize && form == WeightForm::Unpacked ? WeightForm::Dequantize : form;
}

// A compiler that takes whole graphs would leave the integers for the smallest float layer.
Scheme schemeAskedOf(const Layer& layer, const Plan& plan, const Backend& backend) {
  const bool joins = backend.takesWholeGraphs() && plan.defaults.isCalibrated() && layer.quantizable &&
                     !plan.layers.contains(layer.id);
  return joins ? plan.defaults : plan.schemeOf(layer);
}

bool isPlainMatrix(const PreparedLayer& layer, const std::string& name) {
  return layer.values.shape.size() == 2 && std::ranges::all_of(layer.users, [&](const onnx::NodeProto* user) {
           return isOp(*user, "MatMul") && user->input(1) == name;
         });
}

bool takesFixedRanges(const PreparedLayer& prepared) {
  return prepared.direct && !std::ranges::all_of(prepared.products, &Product::nested);
}

class Fitter {
 public:
  Fitter(const FitContext& context, const Model& model, const PreparedModel& prepared)
      : model_(model),
        prepared_(prepared),
        plan_(context.plan),
        target_(findTarget(plan_.target)),
        backend_(backendOf(target_)),
        opset_(context.opset),
        notRun_(context.notRun),
        bearsRounding_(context.bearsRounding),
        amidIntegers_(quantizesActivations(plan_)) {}

  LayerEncoding fit(size_t index) const {
    const Layer& stored = model_.layers[index];
    const Safeguard* safeguard = plan_.safeguardOf(stored);
    LayerEncoding layer =
        fit(index, schemeAskedOf(stored, plan_, backend_), safeguard ? safeguard->activations : std::nullopt);
    if (safeguard && !prepared_.layers[index].users.empty()) noteSafeguard(layer, *safeguard);
    return layer;
  }

  LayerEncoding fit(size_t index, const Scheme& asked, std::optional<Fallback> fallback) const {
    const Layer& stored = model_.layers[index];
    const PreparedLayer& prepared = prepared_.layers[index];
    LayerEncoding layer{.scheme = {.format = Format::Float}};
    if (prepared.users.empty()) {
      if (asked.format != Format::Float && backend_.takesWholeGraphs())
        addNote(layer, "With fixed shapes its rows are known ahead, and are stored as a constant.");
      return layer;
    }
    layer.scheme = constrain(asked, target_);
    if (layer.scheme != asked) addNote(layer, std::string(backend_.limits.reason));
    if (stored.role == LayerRole::FrontEnd && plan_.protects && !plan_.layers.contains(stored.id) &&
        asked.format != plan_.defaults.format)
      addNote(layer, "Stays float, since a logarithm would magnify the error of this fixed transform.");
    fitStorage(layer, stored, prepared);
    fitActivations(layer, prepared);
    layer.widened = widens(layer.scheme, prepared);
    if (layer.widened) {
      fitToBytes(layer);
    } else {
      backend_.fitToKernels(layer.scheme, prepared, layer.notes);
    }
    fitForm(layer, prepared, stored.value);
    // Amid integer layers, 8-bit weights with float activations are asked for to be exact.
    if (fallback || !amidIntegers_ || asked.activations != Activations::Float ||
        infoOf(layer.scheme.format).bits < 8)
      layer.packing = packingOf(index, layer.scheme, fallback);
    fitRounding(layer, prepared);
    if (layer.scheme.activations != Activations::Float)
      layer.offIntegerPath = backend_.obstacleToIntegers(layer.kernelScheme(), &prepared);
    layer.fused = writesRuntimeOperators(plan_) && plan_.nodes.empty() && layer.usesIntegerKernel() &&
                  layer.form == WeightForm::Dequantize && backend_.fusesBias(layer.kernelScheme(), prepared);
    return layer;
  }

 private:
  bool widens(const Scheme& scheme, const PreparedLayer& prepared) const {
    return backend_.widens(scheme, &prepared) && mayWiden(plan_) && opsetToWiden(scheme) <= opset_;
  }

  static void fitToBytes(LayerEncoding& layer) {
    if (layer.scheme.format != Format::Int7 || layer.scheme.isSymmetric()) return;
    addNote(layer,
            "The weights are symmetric, since 7 bits less a zero point could overflow an integer kernel.");
    layer.scheme.symmetry = Symmetry::Symmetric;
  }

  Packing packingOf(size_t index, const Scheme& scheme, std::optional<Fallback> fallback) const {
    const PreparedLayer& prepared = prepared_.layers[index];
    if (!writesRuntimeOperators(plan_) || fallback.value_or(Fallback::ToBlocks) != Fallback::ToBlocks ||
        !backend_.packingOf(scheme, prepared, true) || opsetToPack(scheme) > opset_)
      return {};
    return backend_.packingOf(
        scheme, prepared,
        fallback || prepared.afterNormalization || (!amidIntegers_ && bearsRounding_(index)));
  }

  static void noteSafeguard(LayerEncoding& layer, const Safeguard& safeguard) {
    std::vector<std::string> changes;
    if (safeguard.format) changes.push_back("the weights get " + nameOf(*safeguard.format));
    if (safeguard.activations == Fallback::ForSpeed) {
      layer.notes.push_back(
          {Diagnostic::Kind::Safeguard,
           "Activations stay float, since integer kernels and their conversions would be slower."});
    } else if (safeguard.activations) {
      changes.emplace_back(layer.packing.roundsInput
                               ? "activations get a scale for each block as the model runs"
                               : "activations stay float");
    }
    if (!changes.empty())
      layer.notes.push_back(
          {Diagnostic::Kind::Safeguard,
           fmt::format("At the defaults it would cause much of the error, so {}.", listed(changes))});
  }

  void fitStorage(LayerEncoding& layer, const Layer& stored, const PreparedLayer& prepared) const {
    Scheme& scheme = layer.scheme;
    const FormatInfo& format = infoOf(scheme.format);
    if (format.coding != Coding::Kept && format.bits >= bitsOf(stored.source.type)) {
      addNote(layer, "The weights are stored in 16 bits already, and stay as they are.");
      scheme.format = Format::Float;
    }
    // Computing in float32 must not double what is stored.
    if (scheme.format == Format::Float && prepared.values.type != stored.source.type &&
        !prepared.values.shape.empty() && stored.source.size() >= plan_.minElements)
      scheme.format = Format::Fp16;
    if (!scheme.scaleGroup.empty()) scheme.granularity = {Kind::Tensor};
    if (scheme.granularity.kind == Kind::Block &&
        scheme.granularity.blockSize >= prepared.layout.outer * prepared.layout.inner)
      scheme.granularity = {Kind::Channel};  // the same thing, in a plainer form
  }

  // Empty if nothing stands in their way.
  std::string obstacleToActivations(const Scheme& scheme, const PreparedLayer& prepared) const {
    if (prepared.gathered && (scheme.isCalibrated() || !prepared.packable))
      return "the weights are tied to an embedding, whose rows are looked up.";
    if (prepared.products.empty() || prepared.values.type != ElementType::Float32) {
      return "only those of a Conv, ConvTranspose, MatMul or Gemm that computes in float32 and reads its "
             "weight "
             "directly are quantized; in a branch or a loop, only those of a MatMul or Gemm.";
    }
    if (scheme.isCalibrated() && !takesFixedRanges(prepared))
      return "fixed ranges serve only in the main graph, beside weights that are read as they are stored.";
    if (opsetFor(scheme.activations) > opset_)
      return fmt::format("they need opset {}.", opsetFor(scheme.activations));
    if (scheme.isCalibrated() && opset_ > kNewestOpset)
      return fmt::format("ONNX Runtime has no QuantizeLinear of opset {}.", opset_);
    if (scheme.isCalibrated()) return notRun_.empty() ? "" : "they cannot be calibrated. " + notRun_;
    const auto isPlain = [](const Product& product) {
      return !product.isConvolution() && product.trailingAxes == 0;
    };
    if ((widens(scheme, prepared) || backend_.obstacleToIntegers(scheme, &prepared).empty()) &&
        std::ranges::all_of(prepared.products, isPlain))
      return {};
    return "dynamic ones pay off only in a plain MatMul or Gemm whose weights suit an integer kernel.";
  }

  bool mayTurnDynamic(const Scheme& scheme, const PreparedLayer& prepared) const {
    Scheme dynamic = scheme;
    dynamic.activations = Activations::Dynamic;
    return !prepared.gathered && !scheme.hasWideActivations() &&
           target_.weightForm != WeightForm::Trainable && constrain(dynamic, target_) == dynamic &&
           obstacleToActivations(dynamic, prepared).empty();
  }

  void fitActivations(LayerEncoding& layer, const PreparedLayer& prepared) const {
    Scheme& scheme = layer.scheme;
    if (scheme.activations == Activations::Float) return;
    const auto looksUp = [](const onnx::NodeProto* user) { return traitsOf(*user).readsTables(); };
    if (std::ranges::all_of(prepared.users, looksUp)) {
      scheme.activations = Activations::Float;  // it has none
      return;
    }
    const std::string obstacle = obstacleToActivations(scheme, prepared);
    if (obstacle.empty()) {
      if (!scheme.isCalibrated() || std::ranges::none_of(prepared.products, &Product::nested)) return;
      layer.dynamicWhereNested = mayTurnDynamic(scheme, prepared);
      addNote(layer,
              fmt::format("In a branch or a loop, activations {}: fixed ranges serve only in the main graph.",
                          layer.dynamicWhereNested ? "are dynamic" : "stay float"));
    } else if (!takesFixedRanges(prepared) && mayTurnDynamic(scheme, prepared)) {
      scheme.activations = Activations::Dynamic;
      addNote(layer, "Activations are dynamic: " + obstacle);
    } else {
      keepActivationsFloat(layer, "Activations stay float: " + obstacle);
    }
  }

  void fitForm(LayerEncoding& layer, const PreparedLayer& prepared, const std::string& name) const {
    const Scheme read = layer.kernelScheme();
    layer.form = formFor({.scheme = read,
                          .wanted = target_.weightForm,
                          .layout = prepared.layout,
                          .amidIntegers = amidIntegers_,
                          .lookedUp = prepared.gathered,
                          .direct = prepared.direct,
                          .plainMatrix = isPlainMatrix(prepared, name),
                          .evenInputs = prepared.afterNormalization},
                         plan_, backend_);
    const FormatInfo& format = infoOf(layer.scheme.format);
    if (plan_.plainDequantize && format.hasScale() && !format.canDequantize())
      addNote(layer, fmt::format("No DequantizeLinear reads {}, so it is unpacked at load.", format.name));
    if (opsetFor(read, layer.form) > opset_ || opset_ > kNewestOpset) layer.form = WeightForm::Unpacked;
    if (opsetFor(read, layer.form) <= opset_) return;
    const Format nearest = infoOf(layer.scheme.format).bits < 16 ? Format::Int8 : Format::Fp16;
    addNote(layer, fmt::format("The scheme needs opset {}, so {} per channel is used.",
                               opsetFor(layer.scheme, layer.form), nameOf(nearest)));
    layer.scheme.format = nearest;
    layer.scheme.granularity = {};
  }

  std::string obstacleToGptq(const Scheme& scheme, const PreparedLayer& prepared) const {
    const auto lookups = std::ranges::count_if(
        prepared.users, [](const onnx::NodeProto* user) { return computesBy(*user, Arithmetic::Lookup); });
    if (!prepared.dense || prepared.products.size() + lookups < prepared.users.size())
      return ": gptq takes only the matrix of a Conv, MatMul or Gemm.";
    if (!scheme.scaleGroup.empty()) return ", since its scale is shared.";
    return notRun_.empty() ? "" : ", since gptq needs a run of the model. " + notRun_;
  }

  void fitRounding(LayerEncoding& layer, const PreparedLayer& prepared) const {
    Scheme& scheme = layer.scheme;
    if (scheme.rounding == Rounding::Nearest) return;
    if (infoOf(scheme.format).hasScale()) {
      const std::string obstacle = obstacleToGptq(scheme, prepared);
      if (obstacle.empty()) {
        scheme.rounding = Rounding::Gptq;
        return;
      }
      if (scheme.rounding == Rounding::Gptq) addNote(layer, "Rounded to nearest" + obstacle);
    }
    scheme.rounding = Rounding::Nearest;
  }

  const Model& model_;
  const PreparedModel& prepared_;
  const Plan& plan_;
  const Target& target_;
  const Backend& backend_;
  int opset_;
  const std::string& notRun_;
  const std::function<bool(size_t)>& bearsRounding_;
  bool amidIntegers_;
};

}  // namespace

// A plan that names nodes needs them as they are.
bool mayFuse(const Plan& plan) {
  return writesRuntimeOperators(plan) && plan.nodes.empty() &&
         backendOf(findTarget(plan.target)).takesFusedAttention;
}

bool mayWiden(const Plan& plan) {
  return !plan.plainDequantize &&
         findTarget(plan.target).weightForm.value_or(WeightForm::Unpacked) == WeightForm::Unpacked;
}

Preparation preparationFor(const Plan& plan, const Model& model) {
  const Target& target = findTarget(plan.target);
  const Backend& backend = backendOf(target);
  const bool amidIntegers = quantizesActivations(plan);
  // A token takes so little arithmetic that the operators around the products matter.
  const bool fusesDecoder = mayFuse(plan) && findRole(model.inputs, Role::Cache);
  Preparation needed;
  if (backend.takesWholeGraphs())
    needed = {{Pass::Fold, Pass::FixShapes, Pass::FormOperators, Pass::SoftenMasks},
              kBlockOpset,
              plan.data.inputShapes};
  const bool inFloat16 = plan.precision == Precision::Float16;
  if (inFloat16) needed.passes.insert({Pass::Widen, Pass::Fold, Pass::FormOperators, Pass::BoundMasks});
  for (const Layer& layer : model.layers) {
    if (!layer.quantizable) continue;
    const Scheme scheme = constrain(schemeAskedOf(layer, plan, backend), target);
    const bool lookup = traitsOf(layer.op).arithmetic == Arithmetic::Lookup;
    // What only the prepared graph tells is taken to favour DequantizeLinear. A lookup has the form that the
    // backend would give it; that also holds for training.
    const WeightForm form = formFor({.scheme = scheme,
                                     .wanted = lookup ? std::nullopt : target.weightForm,
                                     .layout = layer.layout,
                                     .amidIntegers = amidIntegers,
                                     .lookedUp = lookup,
                                     .plainMatrix = layer.op == "MatMul" && layer.source.shape.size() == 2,
                                     .evenInputs = true},
                                    plan, backend);
    if (scheme.activations != Activations::Float) needed.passes.insert({Pass::Widen, Pass::Fold});
    if (scheme.rounding != Rounding::Nearest ||
        ((layer.computed || fusesDecoder) && scheme.format != Format::Float))
      needed.passes.insert(Pass::Fold);
    needed.opset = std::max({needed.opset, opsetFor(scheme, form), opsetFor(scheme.activations)});
    if (backend.widens(scheme, nullptr) && mayWiden(plan))
      needed.opset = std::max(needed.opset, opsetToWiden(scheme));
    if (inFloat16) needed.opset = std::max(needed.opset, opsetForFloat16(scheme, form));
    if (target.runtimeOperators) needed.opset = std::max(needed.opset, opsetToPack(scheme));
  }
  for (const auto& [node, type] : plan.nodes) {
    if (type != Activations::Float) needed.passes.insert(Pass::Fold);
    needed.opset = std::max(needed.opset, opsetFor(type));
  }
  return needed;
}

bool calibrates(const Plan& plan, const Model& model) {
  const Target& target = findTarget(plan.target);
  return std::ranges::any_of(model.layers, [&](const Layer& layer) {
    return layer.quantizable &&
           constrain(schemeAskedOf(layer, plan, backendOf(target)), target).isCalibrated();
  });
}

int opsetFor(const Encoding& encoding, const Plan& plan) {
  int opset = 0;
  for (const LayerEncoding& layer : encoding.layers) {
    const int own = layer.packing   ? std::max(opsetToPack(layer.scheme), kUnpackingOpset)
                    : layer.widened ? opsetToWiden(layer.scheme)
                                    : opsetFor(layer.scheme, layer.form);
    opset = std::max({opset, own, opsetFor(layer.scheme.activations)});
    if (plan.precision == Precision::Float16)
      opset =
          std::max(opset, opsetForFloat16(layer.scheme, layer.packing ? WeightForm::Unpacked : layer.form));
  }
  for (const auto& [node, type] : plan.nodes) opset = std::max(opset, opsetFor(type));
  return opset;
}

void fitSchemes(Encoding& encoding, const FitContext& context) {
  const Fitter fitter(context, *encoding.model, *encoding.prepared);
  encoding.layers.reserve(encoding.model->layers.size());
  for (size_t i = 0; i < encoding.model->layers.size(); ++i) encoding.layers.push_back(fitter.fit(i));
}

LayerEncoding fitScheme(const FitContext& context, const Model& model, const PreparedModel& prepared,
                        size_t layer, const Scheme& asked, std::optional<Fallback> fallback) {
  return Fitter(context, model, prepared).fit(layer, asked, fallback);
}

void addNote(LayerEncoding& layer, const std::string& note) {
  layer.notes.push_back({Diagnostic::Kind::Substitute, note});
}

void keepActivationsFloat(LayerEncoding& layer, const std::string& note) {
  layer.scheme.activations = Activations::Float;
  if (std::exchange(layer.widened, false)) layer.form = WeightForm::Unpacked;
  layer.offIntegerPath.clear();
  layer.fused = false;
  addNote(layer, note);
}

void fallBack(LayerEncoding& layer, EncodedWeight::Problem problem, int opset) {
  if (problem == EncodedWeight::Problem::NotFinite) {
    layer = {.scheme = {.format = Format::Float},
             .notes = {{Diagnostic::Kind::Values,
                        "The weights hold NaN or infinite values, and stay float. Export the model again "
                        "from a healthy checkpoint."}}};
    return;
  }
  layer.scheme.format = opset >= infoOf(Format::Bf16).nativeOpset ? Format::Bf16 : Format::Float;
  addNote(layer, fmt::format("The weights exceed fp16's range, so {} is used.", nameOf(layer.scheme.format)));
}

}  // namespace quantscope
