#include "core/quantize/algorithms/gptq.h"

#include <cmath>
#include <numeric>

#include "core/base/parallel.h"
#include "core/formats/convert.h"
#include "tests/support/random_values.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

using Kind = Granularity::Kind;
const GridSettings kFourBits{.format = Format::Int4, .range = {RangeMethod::Kind::Mse}};

// A layer with inputs that are correlated, uneven and off centre, as real ones are.
struct LinearLayer {
  LinearLayer(ChannelLayout shape, int64_t groups, int64_t rows)
      : layout(shape),
        width(shape.outer * shape.inner),
        weights(bellCurve(shape.size())),
        hessian(groups, width) {
    const std::vector<float> gains = draw(width, std::lognormal_distribution<float>(0, 1), 2);
    for (int64_t group = 0; group < groups; ++group) {
      std::vector<float>& own = inputs.emplace_back(bellCurve(rows * width, group + 3));
      float walk = 0;
      for (size_t i = 0; i < own.size(); ++i) {
        walk = 0.95F * walk + 0.3F * own[i];
        own[i] = (walk + 1) * gains[i % width];
      }
      hessian.add(group, std::span(own).first(rows / 2 * width));
      hessian.add(group, std::span(own).subspan(rows / 2 * width));
    }
  }

  // The mean and mean square of one channel's output, by multiplying out.
  std::pair<double, double> output(std::span<const float> values, int64_t channel) const {
    const std::vector<float>& own = inputs[channel * std::ssize(inputs) / layout.channels];
    const int64_t rows = std::ssize(own) / width;
    std::vector<double> column;
    for (int64_t outer = 0; outer < layout.outer; ++outer) {
      const auto run = values.subspan((outer * layout.channels + channel) * layout.inner, layout.inner);
      column.insert(column.end(), run.begin(), run.end());
    }
    double sum = 0;
    double squares = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const double value = std::inner_product(column.data(), column.data() + width, &own[row * width], 0.0);
      sum += value;
      squares += value * value;
    }
    return {sum / static_cast<double>(rows), squares / static_cast<double>(rows)};
  }

  double outputError(const Rounded& rounded) const {
    Tensor change = dequantize(rounded.quantized.codes, rounded.grid);
    std::ranges::transform(change.floats(), weights, change.fill<float>().begin(), std::minus());
    double error = 0;
    for (int64_t channel = 0; channel < layout.channels; ++channel)
      error += output(change.floats(), channel).second;
    return error;
  }

  Rounded compensated(const GridSettings& settings, const Granularity& granularity = {}) const {
    return roundByGptq(weights, layout, tile(layout, granularity), settings, hessian, {});
  }

  // The output error of compensated rounding over that of nearest rounding.
  double errorRatio(const GridSettings& settings, const Granularity& granularity = {}) const {
    const Grid grid = chooseGrid(weights, tile(layout, granularity), settings);
    return outputError(compensated(settings, granularity)) / outputError({grid, quantize(weights, grid)});
  }

  ChannelLayout layout;
  int64_t width;
  std::vector<float> weights;
  std::vector<std::vector<float>> inputs;  // for each group
  Hessian hessian;
};

bool near(double actual, double expected) {
  return std::abs(actual - expected) <= 1e-3 * std::abs(expected);
}

}  // namespace

class GptqTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void hessianPredictsTheOutput() {
    for (const LinearLayer& product : {LinearLayer({1, 6, 20}, 3, 50), LinearLayer({7, 5, 3}, 1, 50)}) {
      const auto means = product.hessian.meanShift(product.weights, product.layout);
      const auto squares = product.hessian.meanSquareShift(product.weights, product.layout);
      const auto variances = product.hessian.centred().meanSquareShift(product.weights, product.layout);
      for (int64_t channel = 0; channel < product.layout.channels; ++channel) {
        const auto [mean, square] = product.output(product.weights, channel);
        QVERIFY(near(means[channel], mean));
        QVERIFY(near(squares[channel], square));
        QVERIFY(near(variances[channel], square - mean * mean));
      }
    }
  }

  void scalingTheInputsIsScalingTheWeights() {
    const LinearLayer product({1, 2, 20}, 2, 50);
    const std::vector<float> factors = draw(40, std::lognormal_distribution<float>(), 5);
    std::vector<float> weights = product.weights;
    std::ranges::transform(weights, factors, weights.begin(), std::multiplies());
    const Hessian scaled = product.hessian.scaled(factors);
    QVERIFY(near(scaled.meanShift(product.weights, product.layout)[1], product.output(weights, 1).first));
    QVERIFY(
        near(scaled.meanSquareShift(product.weights, product.layout)[1], product.output(weights, 1).second));
  }

  void compensationAtLeastHalvesTheOutputError() {
    QVERIFY(LinearLayer({1, 20, 150}, 1, 400).errorRatio(kFourBits) < 0.5);
    QVERIFY(LinearLayer({150, 20, 1}, 1, 400).errorRatio(kFourBits, {Kind::Block, 32}) < 0.5);
    QVERIFY(LinearLayer({1, 40, 9}, 40, 100).errorRatio(kFourBits) < 0.5);
  }

  void noFormatOrTilingIsWorseThanNearest() {
    for (const LinearLayer& product :
         {LinearLayer({1, 6, 70}, 2, 80), LinearLayer({33, 5, 1}, 1, 2), LinearLayer({1, 8, 1}, 8, 10)}) {
      for (const FormatInfo& info : formatTable()) {
        if (!info.hasScale()) continue;
        for (const Granularity granularity :
             {Granularity{Kind::Tensor}, {Kind::Channel}, {Kind::Block, 16}}) {
          const GridSettings settings{
              .format = info.format, .symmetric = !info.isUnsigned(), .preferHalfScales = true};
          QVERIFY2(product.errorRatio(settings, granularity) <= 1.001, std::string(info.name).c_str());
        }
      }
    }
  }

  void theReportedErrorAndHalfScalesAreTrue() {
    const LinearLayer product({40, 9, 1}, 1, 100);
    const Rounded rounded = product.compensated(
        {.format = Format::UInt4, .symmetric = false, .preferHalfScales = true}, {Kind::Block, 16});
    const Tensor restored = dequantize(rounded.quantized.codes, rounded.grid);
    QCOMPARE(rounded.quantized.error.noise, measureError(product.weights, restored.floats()).noise);
    const Tensor scales = Tensor::of(ElementType::Float32, {27}, rounded.grid.scales);
    QVERIFY(rounded.grid.halfScales);
    QCOMPARE(toFloat32(convert(scales, ElementType::Float16)).bytes(), scales.bytes());
  }

  void uselessHessianLeavesNearestRounding() {
    const ChannelLayout layout{1, 4, 24};
    const std::vector<float> weights = bellCurve(layout.size());
    const Quantized nearest = quantize(weights, chooseGrid(weights, tile(layout, {}), kFourBits));
    for (const float input : {0.0F, 1e30F, std::nanf("")}) {
      Hessian hessian(1, 24);
      hessian.add(0, std::vector(48, input));
      const Rounded rounded = roundByGptq(weights, layout, tile(layout, {}), kFourBits, hessian, {});
      QVERIFY(rounded.quantized.error.noise <= nearest.error.noise);
    }
  }

  void veryWideInputsKeepBoundedMemory() {
    QVERIFY(Hessian::bytesFor(1, 100'000) < 200'000'000);
    QVERIFY(LinearLayer({1, 2, 60'000}, 1, 4).errorRatio(kFourBits) < 0.5);
  }

  void resultsDoNotDependOnTheThreadCount() {
    const int threads = threadCount();
    const auto compute = [](int count) {
      setThreadCount(count);
      const Rounded rounded = LinearLayer({100, 300, 1}, 1, 200).compensated(kFourBits);
      return std::pair(rounded.grid.scales, std::string(rounded.quantized.codes.bytes()));
    };
    QVERIFY(compute(1) == compute(4));
    setThreadCount(threads);
  }

  void aStopRequestCancels() {
    const LinearLayer product({1, 4, 24}, 1, 30);
    std::stop_source stop;
    stop.request_stop();
    QVERIFY_THROWS_EXCEPTION(Cancelled, roundByGptq(product.weights, product.layout, tile(product.layout, {}),
                                                    kFourBits, product.hessian, Progress(stop.get_token())));
  }
};

QUANTSCOPE_SUITE(GptqTest)
#include "gptq_test.moc"
