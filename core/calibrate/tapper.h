#pragma once

#include <unordered_map>

#include "core/prepare/preparer.h"

namespace quantscope {

// Hands out values of the float model, with float16 ones as float32. The input of a product within an If or a
// Loop comes as the rows of all its passes together, and not at all for a sample that does not reach it.
class Tapper {
 public:
  Tapper(const Preparer& preparer, const PreparedModel& model, std::vector<std::string> values);

  void tap(const Samples& samples, const Pipeline::Pass& pass, const Progress& progress) const;

 private:
  struct Nested {
    std::string value;
    int64_t width;
  };

  // Also replaces the nested values by those that bring them to the main graph.
  std::shared_ptr<const Network> expose(const PreparedModel& model, std::vector<std::string>& values);

  std::unordered_map<std::string, Nested> nested_;  // by the name in the main graph
  std::optional<Pipeline> pipeline_;
};

}  // namespace quantscope
