#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace quantscope::test {

template <class Law>
std::vector<float> draw(int64_t count, Law law, unsigned seed) {
  std::mt19937 engine(seed);
  std::vector<float> values(count);
  for (float& value : values) value = law(engine);
  return values;
}

inline std::vector<float> bellCurve(int64_t count, unsigned seed = 1, float deviation = 1) {
  return draw(count, std::normal_distribution<float>(0, deviation), seed);
}

inline std::vector<float> heavyTailed(int64_t count, unsigned seed = 1) {
  return draw(count, std::student_t_distribution<float>(3), seed);
}

}  // namespace quantscope::test
