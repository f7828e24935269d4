#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/model.h"

namespace quantscope {

// A model's nodes in nested blocks, each small enough to be drawn. Nodes that only make constants are left
// out.
struct GraphOutline {
  struct Node {
    enum class Kind { Operator, Input, Output };

    Kind kind = Kind::Operator;
    std::string name;  // may be empty
    std::string op;
    std::string result;           // its first output
    std::vector<size_t> layers;   // the quantizable ones that it computes with
    std::vector<size_t> sources;  // the nodes whose results it reads
    size_t block = 0;
  };
  struct Member {
    bool isBlock = false;
    size_t index = 0;

    auto operator<=>(const Member&) const = default;
  };
  struct Block {
    std::string title;
    size_t parent = 0;
    std::vector<Member> members;  // in graph order
    std::vector<size_t> nodes;    // in and below it
  };

  std::vector<Node> nodes;
  std::vector<Block> blocks;  // the whole model first

  // The member of `block` that is the node or holds it; none if it lies outside.
  std::optional<Member> memberHolding(size_t node, size_t block) const;
};

// Blocks follow the nodes' modules. A long list is cut into runs, which are named by what they hold.
GraphOutline outlineGraph(const Model& model);

}  // namespace quantscope
