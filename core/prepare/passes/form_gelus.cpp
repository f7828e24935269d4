#include <cmath>
#include <numbers>

#include "core/prepare/passes/affine_map.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

constexpr int kGeluOpset = 20;

bool isNear(double value, double wanted) {
  return std::abs(value - wanted) < 1e-4 * std::abs(wanted);
}

// The number that `x` is multiplied by to give the value; 0 if it is no multiple of it.
double multipleOf(const std::string& x, const std::string& value, GraphEditor& editor) {
  if (value == x) return 1;
  const auto step = scalarStep(editor.index().producer(value), editor);
  return step && step->value == x && step->affine.shift == 0 ? step->affine.scale : 0;
}

void formFrom(const onnx::NodeProto& erf, const std::string& domain, GraphEditor& editor) {
  const auto inner = scalarStep(editor.index().producer(erf.input(0)), editor);
  if (!inner || inner->affine.shift != 0 || !isNear(inner->affine.scale, 1 / std::numbers::sqrt2)) return;

  AffineMap outer;
  const onnx::NodeProto* gate = &erf;
  for (; const auto step = scalarStep(editor.successor(*gate), editor); gate = editor.successor(*gate))
    outer = outer.then(step->affine);
  const onnx::NodeProto* product = editor.successor(*gate);
  if (!product || !isOp(*product, "Mul") || !isNear(outer.shift, outer.scale)) return;
  const std::string& other = product->input(product->input(0) == gate->output(0) ? 1 : 0);
  const double factor = 2 * outer.scale * multipleOf(inner->value, other, editor);
  if (factor == 0) return;

  if (factor == 1) {
    editor.replace(*product, "Gelu", {inner->value}).set_domain(domain);
    return;
  }
  const std::string gelu = editor.freshName(product->output(0) + "_gelu");
  onnx::NodeProto whole = makeNode("Gelu", {inner->value}, gelu);
  whole.set_domain(domain);
  editor.insertBefore(*product, std::move(whole));
  editor.replace(*product, "Mul", {gelu, editor.addConstant(gelu + "_factor", scalarSource(factor))});
}

}  // namespace

void formGelus(GraphEditor& editor) {
  if (editor.network().opset() < kGeluOpset) return;
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (isOp(node, "Erf")) formFrom(node, "", editor);
  }
}

void fuseGelus(GraphEditor& editor) {
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (isOp(node, "Erf")) formFrom(node, kRuntimeDomain, editor);
  }
}

}  // namespace quantscope
