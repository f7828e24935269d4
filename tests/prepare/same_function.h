#pragma once

#include <onnx/checker.h>

#include <QString>
#include <cmath>

#include "core/formats/convert.h"
#include "core/model/network.h"
#include "core/model/network_writer.h"
#include "core/runtime/session.h"
#include "tests/support/test_models.h"

namespace quantscope::test {

// Why `changed` is no valid model with the outputs of `model`; empty if it is one.
inline QString differenceFrom(const Model& model, const Network& changed) {
  return messageOf<std::exception>([&] {
    const Scratch folder;
    StagedModel(changed, folder / "changed.onnx", {}).commit();
    onnx::checker::check_model((folder / "changed.onnx").string(), true);

    Feed feed;
    for (const Port& input : model.inputs)
      feed[input.name] = convert(randomTensor(*input.shape, feed.size() + 9, 2), input.type);
    const std::vector<Tensor> wanted = Session(model.path, Optimization::Off).run(feed);
    const std::vector<Tensor> got = Session(folder / "changed.onnx", Optimization::Off).run(feed);
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i].shape() != got[i].shape()) throw Error("an output has another shape");
      const auto isClose = [](float a, float b) {
        return a == b || std::abs(a - b) <= 1e-4F * (1 + std::abs(a));
      };
      if (!std::ranges::equal(toFloat32(wanted[i]).floats(), toFloat32(got[i]).floats(), isClose))
        throw Error("an output has other values");
    }
  });
}

// "Conv Relu", for the main graph.
inline QString operatorsOf(const Network& network) {
  QString result;
  for (const auto& node : network.proto.graph().node())
    result += QString::fromStdString(" " + node.op_type());
  return result.trimmed();
}

}  // namespace quantscope::test
