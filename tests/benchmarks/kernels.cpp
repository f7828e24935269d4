// The numeric kernels on heavy-tailed weights, each as a multiple of a plain read of the same memory.

#include "core/formats/kernels.h"

#include <fmt/format.h>

#include <chrono>
#include <cstring>
#include <ctime>
#include <random>

#include "core/base/chunks.h"
#include "core/base/parallel.h"
#include "core/formats/convert.h"
#include "core/formats/packing.h"
#include "core/quantize/algorithms/gptq.h"
#include "core/stats/distribution.h"

namespace quantscope {
namespace {

constexpr int64_t kRows = 2048;
constexpr int64_t kColumns = 12288;  // together, well beyond any cache

// On one thread this is processor time, which other programs disturb less.
double secondsNow() {
  if (threadCount() == 1) return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <class Work>
double bestSeconds(const Work& work, int runs = 3) {
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < runs; ++run) {
    const double start = secondsNow();
    work();
    best = std::min(best, secondsNow() - start);
  }
  return best;
}

Tensor heavyTailed(int64_t count) {
  constexpr int64_t kDistinct = 1'000'003;
  Tensor tensor(ElementType::Float32, {count});
  const std::span<float> values = tensor.fill<float>();
  std::mt19937 engine(count);
  std::student_t_distribution<float> law(4);
  for (int64_t i = 0; i < count; ++i) values[i] = i < kDistinct ? 0.02F * law(engine) : values[i - kDistinct];
  return tensor;
}

// The C library's search for a byte that is not there reads as fast as memory allows.
double plainReadSeconds(int64_t bytes) {
  Tensor ones(ElementType::UInt8, {bytes});
  std::ranges::fill(ones.fill<uint8_t>(), 1);
  return bestSeconds([&] {
    volatile const int found = sumOverChunks(bytes, 4 * kChunkSize, [&](int64_t first, int64_t count) {
      return std::memchr(&ones.bytes()[first], 0, count) ? 1 : 0;
    });
    return found;
  });
}

double quantizingSeconds(std::span<const float> values, const Tiling& tiling, const GridSettings& settings) {
  return bestSeconds([&] { quantize(values, chooseGrid(values, tiling, settings)); });
}

void measureKernels() {
  using Kind = Granularity::Kind;
  const Tensor weights = heavyTailed(kRows * kColumns);
  const std::span<const float> values = weights.floats();
  const double read = plainReadSeconds(weights.byteSize());
  const auto print = [&](std::string_view name, double seconds) {
    fmt::print("{:<44}{:8.2f} ns a value{:8.1f}x\n", name, 1e9 * seconds / (kRows * kColumns),
               seconds / read);
  };
  print("plain read", read);

  const ChannelLayout rows{1, kColumns, kRows};
  const ChannelLayout columns{kRows, kColumns, 1};
  const std::vector<std::pair<const char*, Tiling>> tilings{
      {"per tensor", tile(rows, {Kind::Tensor})},
      {"per row", tile(rows, {})},
      {"per column", tile(columns, {})},
      {"rows of 12", tile({1, rows.size() / 12, 12}, {})},
      {"blocks of 32 along rows", tile(rows, {Kind::Block, 32})},
      {"blocks of 32 down columns", tile(columns, {Kind::Block, 32})}};
  const GridSettings fourBits{
      .format = Format::Int4, .range = {RangeMethod::Kind::Mse}, .preferHalfScales = true};
  for (const auto& [scheme, settings] :
       {std::pair("int8 min-max", GridSettings{}), std::pair("int4 mse", fourBits)}) {
    for (const auto& [name, tiling] : tilings) {
      print(fmt::format("{}, {}", scheme, name), quantizingSeconds(values, tiling, settings));
    }
  }

  const Grid grid = chooseGrid(values, tile(columns, {}), {Format::Int4});
  const Tensor codes = quantize(values, grid).codes;
  const Tensor halves = convert(weights, ElementType::Float16);
  print("ranges alone", bestSeconds([&] { chooseGrid(values, grid.tiling, {}); }));
  print("codes and error alone", bestSeconds([&] { quantize(values, grid); }));
  print("dequantize", bestSeconds([&] { dequantize(codes, grid); }));
  print("pack 4 bits", bestSeconds([&] { packNative(codes, Format::Int4); }));
  print("pack 5 bits", bestSeconds([&] {
          for (const Plane& plane : planesOf(Format::Int5)) packPlane(codes, Format::Int5, plane, kRows);
        }));
  print("float16 to float32", bestSeconds([&] { toFloat32(halves); }));
  print("statistics", bestSeconds([&] { computeStatistics(values, columns); }));
  print("calibration histograms", bestSeconds([&] {
          constexpr ChannelLayout kSample{1, 64, 2048};
          forEachChunk(weights.size(), kSample.size(), [&](int64_t first, int64_t count) {
            return Distribution(values.subspan(first, count), kSample);
          });
        }));
}

void measureCompensation(int64_t width, int64_t channels) {
  const ChannelLayout layout{1, channels, width};
  const Tensor weights = heavyTailed(layout.size());
  Hessian hessian(1, width);
  hessian.add(0, heavyTailed(512 * width).floats());
  const auto round = [&] {
    roundByGptq(weights.floats(), layout, tile(layout, {}), {Format::Int4}, hessian, {});
  };
  const double first = bestSeconds(round, 1);
  fmt::print("gptq, {} inputs to {} outputs: {:.2f} s, then {:.2f} s for each further format\n", width,
             channels, first, bestSeconds(round, 2));
}

}  // namespace
}  // namespace quantscope

// Takes the number of threads.
int main(int argc, char** argv) {
  using namespace quantscope;
  if (argc > 1) setThreadCount(std::stoi(argv[1]));
  fmt::print("{} kernels, {} threads\n", kernels().name, threadCount());
  measureKernels();
  measureCompensation(768, 768);
  measureCompensation(4608, 512);
}
