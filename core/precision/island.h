#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/diagnostic.h"
#include "core/plan/scheme.h"

namespace quantscope {

// Why a node of a float16 model computes in float32. Of several causes, the first counts.
enum class Float32Cause {
  Chosen,
  Overflow,  // of a value, or of a sum within the kernel
  Constant,  // one that float16 cannot hold
  Error,     // rounding would cause much of it
  Precaution,
  Unbounded,  // inputs, sizes and positions, which samples do not bound
  NoKernel,
  FewerCasts,
};

std::string nameOf(Float32Cause cause);  // stable, for programs: "overflow"

struct Float32Reason {
  Float32Cause cause = Float32Cause::FewerCasts;
  std::string text;  // one sentence
};

// Float32 nodes that pass values to each other.
struct Island {
  struct Node {
    std::string name;  // for Plan::nodePrecisions; its result's, if it has none
    std::string op;
    std::string result;  // its first output
    Float32Reason reason;
  };

  std::vector<Node> nodes;  // in graph order

  const Node& leader() const;  // the first of those with the foremost cause
};

// The precision of every node of a prepared graph that has floats and is not constant.
struct Precisions {
  std::unordered_map<std::string, Precision> byResult;
  std::vector<Island> islands;
  Diagnostics warnings;
};

// A network's products with a constant operand.
struct ProductPrecisions {
  int float16 = 0;
  int float32 = 0;
  int widened = 0;  // of the latter, those whose weights are stored as float16
};

}  // namespace quantscope
