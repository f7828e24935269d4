#include "core/study/diagnose/error_path.h"

#include <cmath>

#include "core/formats/convert.h"
#include "core/model/value_types.h"
#include "core/quantize/quantizer.h"
#include "core/run/layerwise_run.h"
#include "core/score/correspondence.h"
#include "core/study/error_budget.h"
#include "core/study/measure.h"
#include "core/study/preview.h"

namespace quantscope {
namespace {

constexpr Budget kPathBudget{.samples = 4};
constexpr size_t kTensorsAtOnce = 16;

// Another tool may leave a Relu to the QuantizeLinear, so a tensor counts as its readers get it.
std::string asRead(const std::string& value, const GraphIndex& index) {
  const onnx::NodeProto* quantize = index.soleReader(value);
  if (!quantize || !isOp(*quantize, "QuantizeLinear") || index.uses(quantize->output(0)).empty())
    return value;
  const onnx::NodeProto* dequantize = index.uses(quantize->output(0)).front().node;
  const bool isPair =
      isOp(*dequantize, "DequantizeLinear") && index.graphOf(*dequantize) == index.graphOf(*quantize);
  return isPair ? dequantize->output(0) : value;
}

std::vector<ErrorPath::Point> commonTensors(const PreparedModel& model, const Network& changed,
                                            const GraphIndex& theirs) {
  std::unordered_map<std::string, size_t> results;
  std::unordered_set<std::string> halfDone;  // before a layer's bias or Relu; a kernel may never form them
  for (size_t i = 0; i < model.layers.size(); ++i) {
    for (const Product& product : model.layers[i].products) {
      results.emplace(product.result(), i);
      for (const onnx::NodeProto* node : {product.node, product.biasNode}) {
        if (node && node->output(0) != product.result()) halfDone.insert(node->output(0));
      }
    }
    for (const onnx::NodeProto* user : model.layers[i].users) results.emplace(user->output(0), i);
  }
  const ValueTypes types = inferValueTypes(*model.network);
  const std::unordered_set<std::string> constants = constantValues(changed);
  std::vector<ErrorPath::Point> points;
  const Slicer slicer(*model.network);
  for (const int place : slicer.variableNodes()) {
    const onnx::NodeProto& node = model.network->proto.graph().node(place);
    for (const std::string& value : node.output()) {
      const onnx::NodeProto* maker = theirs.producer(value);
      const auto type = types.find(value);
      const bool isFloats = type == types.end()
                                ? node.domain() == kRuntimeDomain || results.contains(value) ||
                                      isAnyOp(node, {"Add", "Mul", "Softmax"})
                                : isFloat(type->second.type);
      if (!isFloats || !maker || theirs.graphOf(*maker) != &changed.proto.graph() ||
          constants.contains(value) || halfDone.contains(value))
        continue;
      const auto layer = results.find(value);
      points.push_back(
          {value, node.op_type(), layer == results.end() ? std::nullopt : std::optional(layer->second)});
    }
  }
  return points;
}

}  // namespace

const ErrorPath::Point* ErrorPath::steepestFall() const {
  const Point* steepest = nullptr;
  double greatest = 0;
  double lowest = INFINITY;
  for (const Point& point : points) {
    const double decibels = point.error.sqnrDb();
    if (!point.layer || !(decibels < lowest)) continue;
    if (std::isfinite(lowest) && lowest - decibels > greatest) {
      greatest = lowest - decibels;
      steepest = &point;
    }
    lowest = decibels;
  }
  return steepest;
}

std::optional<size_t> ErrorPath::culprit() const {
  if (costs.empty()) return steepestFall() ? steepestFall()->layer : std::nullopt;
  const auto worst = std::ranges::max_element(costs, {}, &LayerCost::loss);
  return worst->loss() > 0 ? std::optional<size_t>(worst - costs.begin()) : std::nullopt;
}

ErrorPath traceError(const Workspace& workspace, const Subject& subject, std::optional<int64_t> sample,
                     const Progress& progress) {
  if (const std::string obstacle = whyNotRunnable(workspace, progress); !obstacle.empty())
    throw InputError(obstacle);
  const Preparer& preparer = workspace.quantizer().preparer();
  const auto applied = subject.file ? nullptr : workspace.quantizer().apply(subject.plan, progress);
  const auto floatModel = applied ? applied->encoding.prepared : preparer.prepare({}, progress);
  const Network& network = applied ? applied->emulated() : *subject.file->network;
  const Correspondence correspondence(workspace.model(), applied ? workspace.model() : *subject.file);
  const Samples& samples = *workspace.data().evaluation;
  const auto fed = correspondence.samplesFor(samples);
  const Subset subset = sample    ? Subset::one(samples, *sample)
                        : applied ? testSamples(workspace, applied->encoding, samples, kPathBudget)
                                  : Subset::of(samples, Subset::Role::Test, kPathBudget);
  const GraphIndex index(network);
  ErrorPath path{commonTensors(*floatModel, network, index), subset.count(), sample};

  std::vector<LayerwiseRun::Values> ours((path.points.size() + kTensorsAtOnce - 1) / kTensorsAtOnce);
  std::vector<LayerwiseRun::Values> theirs(ours.size());
  for (size_t i = 0; i < path.points.size(); ++i) {
    const std::string& value = path.points[i].tensor;
    ours[i / kTensorsAtOnce].push_back(value);
    theirs[i / kTensorsAtOnce].push_back(subject.file ? asRead(value, index) : value);
  }
  LayerwiseRun exact(preparer.runner(), *floatModel->network, subset, ours);
  LayerwiseRun changed(preparer.runner(), network, {fed.get(), subset.picks}, theirs);
  const auto compareStep = [&](size_t step) {
    const auto expected = exact.advance({}, progress);
    const auto actual = changed.advance({}, progress);
    for (size_t k = 0; k < ours[step].size(); ++k) {
      for (size_t i = 0; i < subset.picks.size(); ++i) {
        const Tensor& before = expected[i].exact.at(ours[step][k]);
        const Tensor& after = actual[i].exact.at(theirs[step][k]);
        if (isFloat(before.type()) && isFloat(after.type()) && before.shape() == after.shape())
          path.points[step * kTensorsAtOnce + k].error +=
              measureError(toFloat32(before).floats(), toFloat32(after).floats());
      }
    }
  };
  Stage stage(progress, "Tracing the error", std::ssize(ours));
  for (size_t step = 0; step < ours.size(); ++step) {
    try {
      compareStep(step);
    } catch (const InputError&) {
      throw;
    } catch (const Error& error) {
      path.cutShort = error.what();
      break;
    }
    stage.advance();
  }
  std::erase_if(path.points, [](const ErrorPath::Point& point) { return point.error.count == 0; });
  if (applied && !workspace.data().calibration->synthetic)
    path.costs = costsOf(*errorBudgetOf(workspace, subject.plan, progress), subject.plan);
  return path;
}

}  // namespace quantscope
