#include <fmt/format.h>

#include "core/score/metric.h"
#include "core/score/task/observation.h"

namespace quantscope {

const Metric kDivergence{
    .name = "kl",
    .title = "KL divergence",
    .meaning =
        "The mean Kullback-Leibler divergence of the quantized model's probabilities from the float model's, "
        "in nats. Lower is better.",
    .better = Metric::Better::Lower,
    .read = [](const Observation& seen) -> Metric::Sums {
      if (!seen.scores) return {};
      return {{seen.scores->divergence, static_cast<double>(seen.scores->expected.choices.size())}};
    },
    .spread = Spread::Positive,
    .format = [](double value) { return fmt::format("{:.3g}", value); },
    .response = Metric::Response::Smooth,
    .ruinousLoss = 0.5,
};

}  // namespace quantscope
