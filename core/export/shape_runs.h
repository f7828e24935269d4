#pragma once

#include "core/export/verdict.h"
#include "core/run/other_shapes.h"
#include "core/score/scorer.h"

namespace quantscope {

// The float model's outputs on the other shapes that it takes, which a file must give too.
class ShapeRuns {
 public:
  ShapeRuns(const Model& model, const Samples& samples, const Scorer& scorer, const Progress& progress)
      : shapes_(model.inputs, samples),
        objective_(*scorer.objective),
        expected_(shapes_.runThrough(scorer.reference, scorer.runner, progress)) {}

  const Samples& shapes() const { return shapes_; }

  // Fails the verdict if the file does not run there, or if an output is far worse than on any of the
  // samples, whose quality the verdict must hold. `runFile` throws Error.
  void verify(Verdict& verdict, const std::function<Tensors(int64_t index)>& runFile) const;

 private:
  OtherShapes shapes_;
  const Objective& objective_;
  OtherShapes::Expected expected_;
};

}  // namespace quantscope
