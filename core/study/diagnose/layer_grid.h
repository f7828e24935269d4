#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/model/model.h"

namespace quantscope {

// "layers.3.mlp.up_proj.weight" is the kind "mlp.up_proj" in the block "layers.3".
struct LayerPlace {
  std::string block;  // empty if its name has no numbered part
  std::string kind;
};

LayerPlace placeInBlocks(const Layer& layer);

// The quantizable layers, by the blocks that repeat in their names. Each is in exactly one cell.
struct LayerGrid {
  // Blocks whose names differ only in their numbers.
  struct Stack {
    std::string title;                // "encoder.layers"
    std::vector<std::string> blocks;  // their numbers, in graph order
    std::vector<std::string> kinds;
    std::map<std::pair<size_t, size_t>, size_t> cells;  // the layer of a kind in a block, if there is one
  };

  std::vector<Stack> stacks;
  std::vector<size_t> others;  // such as embeddings and heads
};

LayerGrid gridOf(const Model& model);

}  // namespace quantscope
