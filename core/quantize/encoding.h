#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/backend/backend.h"
#include "core/plan/plan.h"
#include "core/precision/island.h"
#include "core/prepare/prepared_model.h"
#include "core/quantize/weight_encoding.h"

namespace quantscope {

// One quantized form of an activation.
struct QdqPair {
  std::string value;
  Activations type = Activations::UInt8;
  QuantParams params;
  Interval covered;   // of the value's own range
  Interval relevant;  // its readers treat all values beyond an end alike

  // Quantized as it is made, for every reader; else only for the nodes that ask for this form.
  bool atSource = false;
  // Equalization: each channel is divided by its factor before it is quantized. Weights that read the
  // pair make up for that, and at the source, so do the weights that write it.
  std::vector<float> factors;
  int trailingAxes = 0;

  std::string bytes;  // the bool or uint8 value that it is cast from, if any; those are its codes

  std::vector<size_t> readers;   // layers
  std::optional<size_t> writer;  // the convolution that makes it
  bool onlyAmongLayers = true;   // no operator without weights uses it, and the value has no other form
};

Fingerprint identityOf(const QdqPair& qdq);  // of its grid

ElementType codeTypeOf(Activations type);
QuantParams activationParams(Interval covered, Activations type, const Backend& backend);

// Half of int32's range; the sum of products gets the other half.
inline constexpr int32_t kLargestBiasCode = 1 << 30;

struct Bias {
  int input = 0;
  Tensor values;              // float32, or int32 with scales
  std::vector<float> scales;  // one, or one a channel
};

// What changes about one node.
struct NodeEncoding {
  std::vector<std::shared_ptr<const QdqPair>> reads;  // by input; null for one that stays as it is
  std::optional<Bias> bias;
  bool dynamic = false;  // its activation is quantized anew in each run
  bool fused = false;    // it, or the product whose bias it adds, becomes one integer operator of the runtime
  std::string weight;    // set where the node reads this weight's codes itself: if dynamic, fused or packed
  std::map<int, ElementType> constants;  // inputs that are no weights, yet are stored as such codes
};

struct LayerEncoding {
  Scheme scheme;  // what the layer really gets
  Diagnostics notes;
  WeightForm form = WeightForm::Dequantize;
  Packing packing;
  bool widened = false;             // its narrow codes become int8 at load, for an integer kernel
  bool fused = false;               // with its bias, into the runtime's own integer operator
  bool dynamicWhereNested = false;  // which the fixed ranges of a calibrated scheme do not reach
  TensorSource values;              // the float32 weights that get quantized
  bool equalized = false;           // which makes `values` differ from the prepared ones
  WeightEncoder::Result weight;     // null where the weights stay float
  std::string offIntegerPath;       // why quantized activations will not lead to an integer kernel

  Scheme kernelScheme() const { return widened ? widenedToBytes(scheme) : scheme; }
  Kernel kernel() const;
  bool usesIntegerKernel() const {
    return scheme.activations != Activations::Float && offIntegerPath.empty();
  }
  Activations activationsOf(const Product& product) const {
    if (!product.nested || !scheme.isCalibrated()) return scheme.activations;
    return dynamicWhereNested ? Activations::Dynamic : Activations::Float;
  }
  bool changesModel() const { return weight || scheme.activations != Activations::Float; }
};

// Every number that a plan leads to.
struct Encoding {
  std::shared_ptr<const Model> model;
  const Target* target = nullptr;
  std::shared_ptr<const PreparedModel> prepared;
  std::vector<LayerEncoding> layers;                    // one for each of Model::layers
  std::unordered_map<std::string, size_t> layerOf;      // by initializer, for those whose tensor changes
  std::unordered_map<std::string, NodeEncoding> nodes;  // by the node's first output
  std::unordered_map<std::string, std::shared_ptr<const QdqPair>> sourcePairs;  // by value
  std::vector<std::shared_ptr<QdqPair>> pairs;                                  // all of them
  std::shared_ptr<const Precisions> precisions;  // null unless the plan computes in float16
  Diagnostics warnings;
  bool calibrated = false;  // the samples have been through the float model, and its biases are corrected
  bool isDraft = false;     // some codes are not yet those of the export

  const Backend& backend() const { return backendOf(*target); }
  // Fills in `layerOf` and the dynamic nodes from the layers.
  void indexChanges();
  void indexChange(size_t layer);
  bool usesSamples() const;
  bool fitsWeights() const;  // to the samples, by GPTQ

  // The pair that a layer's product reads; null if it has none.
  const QdqPair* inputOf(const Product& product) const;
  const QdqPair* resultOf(const Product& product) const;
};

}  // namespace quantscope
