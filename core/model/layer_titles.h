#pragma once

#include "core/model/model.h"

namespace onnx {
class NodeProto;
}

namespace quantscope {

// The module that a node came from, such as "layers.11.mlp.down_proj"; empty if the exporter does not say.
std::string moduleOf(const onnx::NodeProto& node);

// An exporter that has folded a weight gives it a number for a name. Such a layer keeps the title that it
// comes with, its module's, and all others get their names.
void assignTitles(std::vector<Layer>& layers);

}  // namespace quantscope
