#pragma once

#include <string>
#include <vector>

#include "core/model/model.h"
#include "core/run/runner.h"

namespace quantscope {

// Samples are run one at a time, and often at one length, where users run padded batches of any length. These
// are such feeds, made of a few samples, held-out ones first: a batch, and another length, where the inputs
// leave those open. A model may declare more than it takes, so only those that the float model runs count.
// There may be none.
class OtherShapes : public Samples {
 public:
  OtherShapes(const std::vector<Port>& inputs, const Samples& samples);

  // The reference's outputs, by the index of each feed that it takes.
  using Expected = std::map<int64_t, std::shared_ptr<const Tensors>>;
  Expected runThrough(const Variant& reference, const Runner& runner, const Progress& progress) const;

  int64_t count() const override { return std::ssize(feeds_); }
  Feed read(int64_t index) const override { return feeds_.at(index).second; }
  std::string nameOf(int64_t index) const override { return feeds_.at(index).first; }  // "a batch of 3"

 private:
  std::vector<std::pair<std::string, Feed>> feeds_;
};

}  // namespace quantscope
