#pragma once

#include "core/base/cache.h"
#include "core/data/binding.h"
#include "core/data/choice.h"
#include "core/data/labels.h"
#include "core/data/listing.h"

namespace quantscope {

// The pieces of all parts of a source in a row, or an even choice of them, fed a batch at a time. Only a few
// parts are open at once.
class FileSamples : public Samples {
 public:
  // `labelFile` may have no path. Throws InputError.
  FileSamples(const std::filesystem::path& path, Listing listing, const ReadRequest& request,
              LabelFile labelFile);

  int64_t count() const override { return choice_.count() / piecesPerFeed_; }
  Feed read(int64_t index) const override;
  std::string nameOf(int64_t index) const override;
  Thumbnail thumbnail(int64_t index) const override;

  std::optional<PictureFrame> frameOf(int64_t index, int64_t row) const override;
  std::filesystem::path fileOf(int64_t index) const override;
  bool isHeldOut(int64_t index) const override;
  const Samples& source() const override { return calibration_ ? *calibration_ : *this; }
  // Another choice from the same files calibrates, and those samples that it fits cannot judge.
  void shareFilesWith(std::shared_ptr<const FileSamples> calibration);
  bool hasClassFolders() const { return !listing_.classes.empty(); }
  int64_t countedClasses() const { return listing_.countedClasses; }

 private:
  struct Place {
    size_t part;
    int64_t piece;  // within the part
  };

  int64_t pieceCount() const { return firstPieces_.back(); }
  int64_t pieceAt(int64_t chosen) const { return choice_[chosen]; }
  Place placeOf(int64_t chosen) const;
  const std::filesystem::path& pathOf(size_t part) const { return listing_.files[source_.parts[part].file]; }

  Choice choose(std::span<const int64_t> firstPieces, int64_t limit) const;
  void openParts(const ReadRequest& request);
  int64_t openPart(size_t part, const Progress& progress);
  std::shared_ptr<const Binding> reopen(size_t part) const;
  void checkBatching(const Binding& binding) const;
  void takeLabels(LabelFile file);
  void keepChosenLabels();
  void identify(const ReadRequest& request);
  void addNotes(const std::vector<std::string>& more);

  std::filesystem::path path_;
  Listing listing_;
  std::vector<Port> inputs_;
  Source source_;
  Source::Reader readPart_;
  std::vector<int64_t> firstPieces_{0};  // of each part, and then the number of all
  Choice choice_;
  std::shared_ptr<const FileSamples> calibration_;
  int64_t piecesPerFeed_ = 0;
  mutable Cache<Binding> open_;
};

}  // namespace quantscope
