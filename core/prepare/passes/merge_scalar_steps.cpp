#include "core/prepare/passes/affine_map.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

// Writes the whole step in place of `last`. The nodes before it lose their readers, and go with the commit.
void writeStep(const onnx::NodeProto& last, ScalarStep step, GraphEditor& editor) {
  const auto constant = [&](const char* suffix, double value) {
    return editor.addConstant(last.output(0) + suffix, scalarSource(value));
  };
  if (step.affine.shift == 0) {
    editor.replace(last, "Mul", {step.value, constant("_factor", step.affine.scale)});
    return;
  }
  if (step.affine.scale != 1) {
    const std::string scaled = editor.freshName(last.output(0) + "_scaled");
    editor.insertBefore(last, makeNode("Mul", {step.value, constant("_factor", step.affine.scale)}, scaled));
    step.value = scaled;
  }
  editor.replace(last, "Add", {step.value, constant("_offset", step.affine.shift)});
}

}  // namespace

void mergeScalarSteps(GraphEditor& editor) {
  std::unordered_set<const onnx::NodeProto*> merged;
  for (const onnx::NodeProto& first : editor.nodes()) {
    auto total = merged.contains(&first) ? std::nullopt : scalarStep(&first, editor);
    if (!total) continue;
    const onnx::NodeProto* last = &first;
    int length = 1;
    while (const auto step = scalarStep(editor.successor(*last), editor)) {
      if (!isModerate(total->affine.then(step->affine))) break;
      total->affine = total->affine.then(step->affine);
      last = editor.successor(*last);
      merged.insert(last);
      ++length;
    }
    const int needed = total->affine.scale != 1 && total->affine.shift != 0 ? 2 : 1;
    if (length > needed) writeStep(*last, *total, editor);
  }
}

}  // namespace quantscope
