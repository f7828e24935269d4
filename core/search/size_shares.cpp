#include "core/search/size_shares.h"

#include <algorithm>

#include "core/plan/edits.h"
#include "core/search/search_space.h"
#include "core/study/estimate.h"

namespace quantscope {

SizeRange sizeRangeOf(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  const Model& model = workspace.model();
  const auto bytesAt = [&](Format format) {
    // Neither activations nor rounding weigh much, and both would need runs of the model.
    Plan uniform = withEachScheme(plan, [](Scheme& scheme) {
      scheme.activations = Activations::Float;
      scheme.rounding = Rounding::Nearest;
    });
    for (const size_t layer : freeLayers(model, plan))
      uniform.layers[model.layers[layer].id] = {.format = format};
    return estimatePlan(workspace, uniform, progress).fileBytes;
  };
  const int64_t most = bytesAt(Format::Float);
  // In a small model, the nodes that unpack a narrow format may outweigh what it saves.
  return {std::min({most, bytesAt(Format::Int8), bytesAt(searchFormats(findTarget(plan.target)).front())}),
          most};
}

double firstShareOf(double bytes, std::span<const SizeRange> models) {
  SizeRange all;
  for (const auto& [least, most] : models) all = {all.least + least, all.most + most};
  const auto [least, most] = models.front();
  const double part = all.most > all.least
                          ? static_cast<double>(most - least) / static_cast<double>(all.most - all.least)
                          : 1 / static_cast<double>(models.size());
  return static_cast<double>(least) + part * (bytes - static_cast<double>(all.least));
}

}  // namespace quantscope
