#include "core/search/speed_fallback.h"

#include <cmath>

#include "core/base/flow_network.h"

namespace quantscope {

std::vector<size_t> quickerInFloat(const TimeModel& time, const Settings& settings) {
  constexpr size_t kFloat = FlowNetwork::kSource;
  constexpr size_t kInteger = FlowNetwork::kSink;
  FlowNetwork network;
  std::vector<size_t> vertices;
  for (size_t i = 0; i < settings.size(); ++i) {
    const size_t vertex =
        vertices.emplace_back(settings[i].scheme.isCalibrated() ? network.addVertex() : kFloat);
    if (vertex == kFloat) continue;
    const double saving = time.timeOf(i, Kernel::Float) - time.timeOf(i, settings[i].kernel);
    network.connect(saving > 0 ? vertex : kFloat, saving > 0 ? kInteger : vertex, std::abs(saving));
  }
  for (const TimeModel::Conversion& conversion : time.conversions()) {
    std::vector<size_t> ends(conversion.meetsFloat ? 1 : 0, kFloat);
    for (const size_t layer : conversion.layers) ends.push_back(vertices[layer]);
    network.join(ends, conversion.time);
  }

  const std::vector<bool> inFloat = network.cut();
  std::vector<size_t> layers;
  for (size_t i = 0; i < settings.size(); ++i) {
    if (vertices[i] != kFloat && inFloat[vertices[i]]) layers.push_back(i);
  }
  return layers;
}

}  // namespace quantscope
