#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace quantscope {

// The noise that the model's output gets from some layers together, given by their places.
using MeasureTogether = std::function<double(std::span<const size_t> members)>;

// Estimates each layer's noise from a few dozen runs, however many layers there are. They are grouped once
// by depth and once by kind, which is a title without its digits. Noise adds up, so each group's is shared
// among its members in a way that agrees with the other grouping. `titles` are in graph order.
std::vector<double> apportionNoise(std::span<const std::string> titles, const MeasureTogether& measure);

}  // namespace quantscope
