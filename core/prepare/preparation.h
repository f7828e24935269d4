#pragma once

#include <set>

#include "core/base/fingerprint.h"
#include "core/tensor/tensor.h"

namespace quantscope {

// The changes to a float model that keep its function, in the order in which they apply.
enum class Pass {
  Widen,    // a float16 model computes in float32
  Shorten,  // those steps of folding that touch no weight
  Fold,
  Fuse,  // attention and GELU become ONNX Runtime's own operators
  ChangeOpset,
  // These three are for a compiler that takes whole graphs.
  FixShapes,
  FormOperators,
  SoftenMasks,
  BoundMasks,  // for float16, which wants the operators formed too
};

// What a plan needs done to the graph before it can be carried.
struct Preparation {
  std::set<Pass> passes;
  int opset = 0;  // at least; any brings in ChangeOpset, and a model down to kNewestOpset
  std::map<std::string, Shape> shapes;  // of the inputs, for FixShapes

  static Preparation forCalibration() { return {{Pass::Widen, Pass::Fold}}; }

  bool has(Pass pass) const { return passes.contains(pass); }

  Fingerprint identity() const {
    Fingerprint identity = fingerprint(opset);
    for (const Pass pass : passes) identity = fingerprint(identity, pass);
    for (const auto& [input, shape] : shapes)
      identity = fingerprint(identity, input, contentFingerprint<int64_t>(shape));
    return identity;
  }
};

}  // namespace quantscope
