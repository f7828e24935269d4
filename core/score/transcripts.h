#pragma once

#include <optional>
#include <vector>

#include "core/score/metric.h"

// The figures of what two models write, whether frame by frame or token by token.
namespace quantscope {

struct Transcript {
  std::vector<int64_t> tokens;
  std::string text;
};

struct Transcribed {
  Transcript expected;  // the float model's
  Transcript actual;
  std::optional<std::string> label;
};

Metric::Sums tokenErrors(const Transcribed& sample);  // of kSequenceError
Metric::Sums wordErrors(const Transcribed& sample);   // of kWer; empty without a label

// Those of the two that apply, the word error rate first.
std::vector<MetricValue> scoreTranscripts(std::span<const Transcribed> samples);

}  // namespace quantscope
