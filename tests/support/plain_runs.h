#pragma once

#include "core/base/atomic_file.h"
#include "core/runtime/session.h"
#include "core/stats/error_metrics.h"
#include "tests/support/test_samples.h"

// A small classifier whose figures can be had from two plain runs, without the product's evaluation.
namespace quantscope::test {

inline constexpr int kLoudChannel = 5;

// Its hidden values are outputs too. One input channel of `block.1.down` is a thousand times the others.
inline std::filesystem::path writeTwoBlocks(const std::filesystem::path& path) {
  std::vector<float> gains(32, 1);
  gains[kLoudChannel] = 1000;
  return writeModel(path, R"(
    m (float[1,32] x) => (float[1,10] logits, float[1,32] first, float[1,32] loud, float[1,32] second) {
      ["/block.0/up/MatMul"] first = MatMul(x, "block.0.up")
      ["/block.0/act/Tanh"] bent = Tanh(first)
      ["/block.1/gain/Mul"] loud = Mul(bent, gains)
      ["/block.1/down/MatMul"] second = MatMul(loud, "block.1.down")
      ["/block.1/act/Softsign"] soft = Softsign(second)
      ["/head/MatMul"] logits = MatMul(soft, head)
    })",
                    {{"block.0.up", randomTensor({32, 32}, 1, 0.2F)},
                     {"gains", Tensor::of(ElementType::Float32, {32}, gains)},
                     {"block.1.down", randomTensor({32, 32}, 2, 0.002F)},
                     {"head", randomTensor({32, 10}, 3)}});
}

// The same samples as a file.
inline std::filesystem::path writeRows(const std::filesystem::path& path, const Samples& samples) {
  std::string header =
      "{'descr': '<f4', 'fortran_order': False, 'shape': (" + std::to_string(samples.count()) + ", 32)}";
  header.resize(117, ' ');  // with its line end, 0x76 bytes
  std::string bytes = std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + "\n";
  for (int64_t i = 0; i < samples.count(); ++i) bytes += samples.read(i).at("x").bytes();
  writeFileAtomically(path, bytes);
  return path;
}

struct PlainRuns {
  enum Output { kLogits, kFirst, kLoud, kSecond };

  PlainRuns(const std::filesystem::path& original, const std::filesystem::path& changed,
            const Samples& samples) {
    const Session before(original, Optimization::Off);
    const Session after(changed, Optimization::Off);
    for (int64_t i = 0; i < samples.count(); ++i) {
      expected.push_back(before.run(samples.read(i)));
      actual.push_back(after.run(samples.read(i)));
    }
  }

  // On one sample, or on the four of eight that a path is traced on.
  double sqnrDb(Output output, std::optional<int64_t> sample = {}) const {
    ErrorMetrics error;
    for (const int64_t i : sample ? std::vector{*sample} : std::vector<int64_t>{0, 2, 4, 6})
      error += measureError(expected[i][output].floats(), actual[i][output].floats());
    return error.sqnrDb();
  }

  static int64_t classOf(const std::vector<Tensor>& outputs) {
    return std::ranges::max_element(outputs[kLogits].floats()) - outputs[kLogits].floats().begin();
  }

  std::vector<int64_t> flipped() const {
    std::vector<int64_t> samples;
    for (size_t i = 0; i < expected.size(); ++i) {
      if (classOf(expected[i]) != classOf(actual[i])) samples.push_back(static_cast<int64_t>(i));
    }
    return samples;
  }

  float reach(Output output, size_t channel) const {
    float most = 0;
    for (const auto& outputs : expected) most = std::max(most, std::abs(outputs[output].floats()[channel]));
    return most;
  }

  std::vector<std::vector<Tensor>> expected;
  std::vector<std::vector<Tensor>> actual;
};

}  // namespace quantscope::test
