#pragma once

#include "core/formats/convert.h"
#include "core/model/network_writer.h"
#include "core/quantize/quantizer.h"
#include "core/search/safeguards.h"
#include "tests/support/test_samples.h"

namespace quantscope::test {

// A model with its samples, whose exports are judged by ONNX Runtime alone.
class Bench {
 public:
  Bench(std::shared_ptr<const Model> source, std::shared_ptr<ListedSamples> fed)
      : model(std::move(source)), samples(std::move(fed)), quantizer(model, samples, true) {}

  Plan safeguarded(const Plan& plan) const { return withSafeguards({model, dataOf(samples)}, plan, {}); }

  std::filesystem::path write(const Plan& plan) const {
    return StagedModel(quantizer.apply(plan, {})->network(), folder_ / "out.onnx", {}).commit().front();
  }

  double sqnrOf(const Plan& plan, Optimization optimization = Optimization::Default) const {
    return sqnrOn(Subset::of(*samples), plan, optimization);
  }

  // For GPTQ, which does far better on the samples that it was fitted to.
  double heldOutSqnrOf(const Plan& plan, Optimization optimization = Optimization::Default) const {
    return sqnrOn(Subset::of(*samples, Subset::Role::Validate), plan, optimization);
  }

  double sqnrOn(const Subset& subset, const Plan& plan, Optimization optimization) const {
    const Session reference(model->path, Optimization::Off);
    const Session quantized(write(plan), optimization);
    ErrorMetrics error;
    for (const int64_t i : subset.picks) {
      error += measureError(toFloat32(reference.run(samples->read(i)).front()).floats(),
                            toFloat32(quantized.run(samples->read(i)).front()).floats());
    }
    return error.sqnrDb();
  }

  int count(const Plan& plan, std::string_view op) const {
    int found = 0;
    forEachGraph(quantizer.apply(plan, {})->network().proto.graph(), [&](const onnx::GraphProto& graph) {
      found += static_cast<int>(std::ranges::count(graph.node(), op, &onnx::NodeProto::op_type));
    });
    return found;
  }

  LayerEncoding layer(const Plan& plan, const std::string& name) const {
    return quantizer.apply(plan, {})->encoding.layers[layerIndex(*model, name)];
  }

  std::shared_ptr<const Model> model;
  std::shared_ptr<ListedSamples> samples;
  Quantizer quantizer;

 private:
  Scratch folder_;
};

}  // namespace quantscope::test
