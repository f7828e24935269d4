#include <fmt/format.h>

#include <cmath>

#include "core/base/units.h"
#include "core/score/metric.h"
#include "core/score/output_quality.h"

namespace quantscope {

// These five need no task. The objective pools the first two, and the others are facts of a whole file.

const Metric kSqnr{
    .name = "sqnr",
    .title = "Output SQNR",
    .meaning =
        "Signal over noise in the worst of the judged outputs. Higher is better; each bit is worth about 6 "
        "dB.",
    .spread = Spread::Positive,
    .valueOf = [](double noise) { return -10 * std::log10(noise); },
    .format = formatDecibels,
    .response = Metric::Response::Decibels,
    .ruinousLoss = 0.25,
    .least = -kInfinity,
};

const Metric kPartSqnr{
    .name = "part_sqnr",
    .title = "Weakest part",
    .meaning =
        "What varies from sample to sample over the noise, in the worst output or part of one that the "
        "task's metrics do not account for. Higher is better.",
    .spread = Spread::Positive,
    .valueOf = [](double noise) { return -10 * std::log10(noise); },
    .format = formatDecibels,
    .response = Metric::Response::Decibels,
    .ruinousLoss = 0.25,
    .least = -kInfinity,
};

const Metric kMegabytes{
    .name = "mb",
    .title = "Size",
    .meaning = "The file with its data files, in millions of bytes.",
    .better = Metric::Better::Lower,
    .format = [](double value) { return formatBytes(std::llround(value * 1e6)); },
};

const Metric kLatency{
    .name = "latency",
    .title = "Latency",
    .meaning =
        "The time for one sample on one thread, as a multiple of the float model's. For a decoder, the time "
        "of one new token.",
    .better = Metric::Better::Lower,
    .format = [](double value) { return fmt::format("{:.2f}×", value); },
};

const Metric kCommand{
    .name = "command",
    .title = "Your evaluation",
    .meaning = "The number on the last line that your own command prints.",
    .format = [](double value) { return fmt::format("{:.6g}", value); },
    .least = -kInfinity,
};

const Metric kOutputSqnr{.name = "each output's SQNR",
                         .ofOutput = [](const OutputQuality& output) { return output.sqnrDb; },
                         .response = Metric::Response::Decibels};

const Metric kOutputCosine{.name = "each output's cosine",
                           .ofOutput = [](const OutputQuality& output) { return output.error.cosine(); },
                           .response = Metric::Response::Smooth};

const Metric kOutputMse{.name = "each output's MSE",
                        .better = Metric::Better::Lower,
                        .ofOutput = [](const OutputQuality& output) { return output.error.mse(); },
                        .response = Metric::Response::Smooth};

}  // namespace quantscope
