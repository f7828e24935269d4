#pragma once

#include "core/data/samples.h"

namespace quantscope {

using SharedModel = std::shared_ptr<const Model>;
using SharedSamples = std::shared_ptr<const Samples>;

// The same samples again, for a class that adds to them or changes a part.
class DerivedSamples : public Samples {
 public:
  explicit DerivedSamples(SharedSamples base) : Samples(*base), base_(std::move(base)) {}

  int64_t count() const override { return base_->count(); }
  Feed read(int64_t index) const override { return base_->read(index); }
  std::string nameOf(int64_t index) const override { return base_->nameOf(index); }
  Thumbnail thumbnail(int64_t index) const override { return base_->thumbnail(index); }
  std::optional<PictureFrame> frameOf(int64_t index, int64_t row) const override {
    return base_->frameOf(index, row);
  }
  std::filesystem::path fileOf(int64_t index) const override { return base_->fileOf(index); }
  bool isHeldOut(int64_t index) const override { return base_->isHeldOut(index); }
  const Samples& source() const override { return base_->source(); }

  // Of what they now also follow from.
  void dependOn(Fingerprint more) {
    identity = mix(identity, more);
    feedIdentity = mix(feedIdentity, more);
  }

 private:
  SharedSamples base_;
};

}  // namespace quantscope
