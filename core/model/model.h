#pragma once

#include <compare>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/model/tensor_source.h"
#include "core/tensor/layout.h"

namespace quantscope {

struct Network;

// Sibling branches may reuse a name, so the graph is part of a layer's identity.
struct LayerId {
  std::string name;   // as the file names the tensor
  std::string graph;  // empty for the main graph; else a path such as "If_0/then_branch"

  auto operator<=>(const LayerId&) const = default;
};

// What a layer is to the model, where that calls for more precision than the others get.
enum class LayerRole {
  Inner,
  Table,     // of tokens or positions
  Head,      // its product is an output
  FrontEnd,  // part of a fixed transform before a logarithm, such as a spectrogram
};

// One stored float tensor with the nodes that use it.
struct Layer {
  LayerId id;
  std::string value;  // its initializer in Model::network, where names are unique
  TensorSource source;
  std::string op;                  // of the first node that computes with it; empty if none does
  std::vector<std::string> nodes;  // names of the nodes that compute with it
  std::vector<std::string> scope;  // groups that hold it in the tree, outermost first
  bool quantizable = false;        // by its use; values that are not finite are found later
  std::string reason;              // why not
  // The stored axis that indexes the consumer's outputs; none if the channels are no whole axis.
  std::optional<int> channelAxis;
  ChannelLayout layout;
  bool computed = false;  // its nodes see what constant arithmetic makes of it, as in weight normalization
  LayerRole role = LayerRole::Inner;
  std::string title;  // what people are shown: its name, or its module's where the exporter made the name up
};

// A graph input or output.
struct Port {
  std::string name;
  ElementType type = ElementType::Undefined;  // Undefined for sequences, maps and optionals
  std::optional<Shape> shape;                 // an open dimension is -1
  std::vector<std::string> dimensionNames;    // one for each dimension; may be empty strings
  std::optional<size_t> fedBy;                // of a recurrent state: the output that is its next value
};

std::string describe(const Port& port);  // "float32 batch×3×224×224"

// An ONNX file as stored. It never changes; the weights stay on disk.
struct Model {
  std::filesystem::path path;
  std::vector<std::filesystem::path> dataFiles;
  int64_t fileBytes = 0;  // with the data files
  std::string name;
  std::string producer;
  int64_t irVersion = 0;
  std::map<std::string, int64_t> opsets;  // by domain; the default one is "ai.onnx"
  int64_t nodeCount = 0;                  // as stored, nested graphs and functions included
  std::vector<Port> inputs;               // those that must be fed
  std::vector<Port> outputs;
  std::vector<Layer> layers;  // in order of first use
  std::shared_ptr<const Network> network;
  std::vector<std::string> notes;  // where an export's inputs will differ from the file's
  std::map<std::string, std::string> metadata;
};

// What the weights take in a runtime, which computes on most of them as float32.
int64_t loadedBytes(const Model& model);

// Reads the structure and no weight. Throws InputError, naming the cause, for all that is no usable model.
std::shared_ptr<const Model> readModel(const std::filesystem::path& path, const Progress& progress = {});

}  // namespace quantscope
