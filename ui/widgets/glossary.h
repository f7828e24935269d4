#pragma once

// What each figure means, worded once for every tooltip that shows it.
namespace quantscope::glossary {

inline constexpr const char* kSqnr =
    "SQNR: signal over noise, 10 log₁₀(Σx² / Σ(x − x̂)²). Higher is better; each bit is worth about 6 dB.";
inline constexpr const char* kWeightError =
    "Weight SQNR: the quantized weights against the float ones. Higher is better; each bit "
    "is worth about 6 dB.";
inline constexpr const char* kLayerError =
    "Layer output SQNR: this layer's own result when it is fed the float model's "
    "activations, on a few samples. Higher is better.";
inline constexpr const char* kSensitivity =
    "Sensitivity: the model's KL divergence, embedding cosine or output SQNR, whichever suits its task, with "
    "only this layer quantized (alone), or with all but this layer quantized (spared). The longest bar marks "
    "the layer that does most harm. ≈ marks a prediction from gradients. \"Not run\" marks a branch that the "
    "samples never take.";
inline constexpr const char* kFileSize = "The float model's file, and the file that Export would write.";
inline constexpr const char* kSpeed =
    "Against the float model, for one sample on one thread, or for a decoder's one new token. Timed on this "
    "machine, in the chosen runtime.";
inline constexpr const char* kPredictedLatency =
    "From the cost model of the target's runtime, scaled by the last timing. A new timing replaces it.";
inline constexpr const char* kPrediction =
    "Predicted from gradients, and scaled by the latest measured plan. The measured figure is about to "
    "replace it.";
inline constexpr const char* kDraft =
    "Only the edited layers were rounded anew. GPTQ refits the later ones when you pause, and before an "
    "export.";
inline constexpr const char* kLayerSize = "Bytes in the exported file: codes, scales and zero points.";
inline constexpr const char* kOutliers =
    "Outliers: the share of values more than 1.5 interquartile ranges outside the quartiles.";
inline constexpr const char* kSparsity = "Sparsity: the share of values with |x| < 1e-7.";
inline constexpr const char* kKurtosis =
    "Excess kurtosis: 0 for a normal distribution, and higher the heavier the tails.";
inline constexpr const char* kChannelSpread =
    "The widest channel's reach over the median channel's. One scale for the tensor suits a spread near 1.";
inline constexpr const char* kStep = "The widest gap between neighbouring quantized values.";
inline constexpr const char* kErrorBound =
    "Half the step: rounding to nearest cannot err more on a weight that is not clipped.";
inline constexpr const char* kClipped = "The share of weights that lie beyond the reach of their grid.";
inline constexpr const char* kMse = "The mean of the squared differences from the float values.";
inline constexpr const char* kMae = "The mean of the absolute differences from the float values.";
inline constexpr const char* kMaximumError = "The largest absolute difference from a float value.";
inline constexpr const char* kCosine = "Cosine similarity with the float values; 1 is the same direction.";
inline constexpr const char* kTop1 =
    "Top-1 agreement: how often the quantized model picks the same class as the float model.";
inline constexpr const char* kDivergence =
    "The mean KL divergence, in nats, of the quantized probabilities from the float ones. Lower is better.";
inline constexpr const char* kWorstSample = "The lowest SQNR of any one sample, and its index from 0.";

}  // namespace quantscope::glossary
