#pragma once

#include <string>
#include <vector>

#include "core/data/samples.h"
#include "core/model/model.h"

namespace quantscope {

// Samples are run one at a time, and often at one length, where users run padded batches of any length. These
// are such feeds, made of a few samples, held-out ones first: a batch, and another length, where the inputs
// leave those open. A model may declare more than it takes, so only those that the float model runs count.
// There may be none.
class OtherShapes : public Samples {
 public:
  OtherShapes(const std::vector<Port>& inputs, const Samples& samples);

  int64_t count() const override { return std::ssize(feeds_); }
  Feed read(int64_t index) const override { return feeds_.at(index).second; }
  std::string nameOf(int64_t index) const override { return feeds_.at(index).first; }  // "a batch of 3"

 private:
  std::vector<std::pair<std::string, Feed>> feeds_;
};

}  // namespace quantscope
