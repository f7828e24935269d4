#include "core/data/file_samples.h"

#include <numeric>
#include <utility>

#include "core/base/descriptor.h"
#include "core/base/text.h"
#include "core/data/input_roles.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPartsKeptOpen = 8;
constexpr size_t kMostNotes = 12;

// Members are unpacked by structured bindings, so that a new one cannot be left out unnoticed.
Fingerprint identityOf(const DataSettings& settings, const std::vector<Port>& inputs) {
  const auto& [samples, evaluation, labels, inputShapes, images, textColumns, sequenceLength, sampleRate,
               maxSamples, maxEvaluationSamples] = settings;
  const auto& [resize, crop, mean, deviation, bgr, interpolation, ignoresPreprocessor] = images;
  Fingerprint identity =
      fingerprint(spelled(resize.value_or(ImageSize())), spelled(crop.value_or(ImageSize())),
                  contentFingerprint<float>(mean), contentFingerprint<float>(deviation), bgr,
                  interpolation ? spelled(*interpolation) : "", ignoresPreprocessor,
                  spelledColumns(textColumns), sequenceLength, sampleRate, maxSamples);
  for (const Port& input : inputs)
    identity = fingerprint(identity, input.name, input.type, input.shape ? formatShape(*input.shape) : "");
  return identity;
}

fs::path resolved(const fs::path& file) {
  std::error_code problem;
  const fs::path real = fs::canonical(file, problem);
  return problem ? fs::absolute(file) : real;
}

}  // namespace

FileSamples::FileSamples(const fs::path& path, Listing listing, const ReadRequest& request,
                         LabelFile labelFile)
    : path_(path),
      listing_(std::move(listing)),
      inputs_(request.inputs),
      source_(listing_.kind.source(listing_.files, request)),
      open_(Priority::Low, kPartsKeptOpen) {
  origin = (path.has_filename() ? path : path.parent_path()).filename().string();
  addNotes(listing_.notes);
  addNotes(source_.notes);
  openParts(request);
  if (choice_.count() < piecesPerFeed_) {
    throw InputError(
        fmt::format("The model takes batches of {}, and there are only {}. Give at least one whole batch.",
                    piecesPerFeed_, choice_.count()));
  }
  if (choice_.count() < pieceCount())
    notes.push_back(fmt::format("{} of the {} samples are used, {}.", choice_.count(), pieceCount(),
                                choice_.isEven() ? "spread evenly" : "in unbroken runs"));
  if (const int64_t left = choice_.count() % piecesPerFeed_; left > 0)
    notes.push_back(
        fmt::format("The last {} did not fill a batch of {}.", counted(left, "sample"), piecesPerFeed_));

  if (!labels.empty() && std::ssize(labels) != pieceCount()) {
    if (labelFile.path.empty())
      notes.emplace_back("The labels were not used, since only some of the files have them.");
    labels.clear();
  }
  identify(request);
  if (const fs::path file = labelFile.path; !file.empty())
    reading("labels", file, [&] { takeLabels(std::move(labelFile)); });
  keepChosenLabels();
  identity = mix(feedIdentity, quantscope::identityOf(labels));
}

Feed FileSamples::read(int64_t index) const {
  if (index < 0 || index >= count()) throw Error(fmt::format("{} has no sample {}.", origin, index));
  std::vector<Feed> pieces;
  for (int64_t chosen = index * piecesPerFeed_; std::ssize(pieces) < piecesPerFeed_; ++chosen) {
    const Place place = placeOf(chosen);
    pieces.push_back(
        reading("samples", pathOf(place.part), [&] { return reopen(place.part)->read(place.piece); }));
  }
  Feed feed = joinPieces(pieces);
  fillInputs(feed, inputs_);
  return feed;
}

std::string FileSamples::nameOf(int64_t index) const {
  const Place place = placeOf(index * piecesPerFeed_);
  const fs::path& file = pathOf(place.part);
  const Part& part = source_.parts[place.part];
  std::string within = part.line > 0 ? fmt::format("line {}", part.line) : "";
  if (part.index) within = fmt::format("index {}", *part.index);
  if (source_.holds == Holds::Samples)
    within = reading("samples", file, [&] { return reopen(place.part)->placeOf(place.piece); });
  return fmt::format("sample {} ({}{}{})", index + 1, within, within.empty() ? "" : " of ",
                     file == path_ ? origin : (origin / file.lexically_relative(path_)).string());
}

Thumbnail FileSamples::thumbnail(int64_t index) const {
  if (source_.holds != Holds::OneSample) return {};
  const size_t part = placeOf(index * piecesPerFeed_).part;
  return reading("samples", pathOf(part), [&] {
    const SampleFile content = readPart_(part, {});
    return content.thumbnail ? content.thumbnail() : Thumbnail();
  });
}

std::optional<PictureFrame> FileSamples::frameOf(int64_t index, int64_t row) const {
  if (listing_.kind.kind != DataKind::Images) return {};
  const size_t part = placeOf(index * piecesPerFeed_ + row).part;
  return reading("samples", pathOf(part), [&] { return readPart_(part, {}).frame; });
}

fs::path FileSamples::fileOf(int64_t index) const {
  return pathOf(placeOf(index * piecesPerFeed_).part);
}

bool FileSamples::isHeldOut(int64_t index) const {
  if (!calibration_) return Samples::isHeldOut(index);
  for (int64_t chosen = index * piecesPerFeed_; chosen < (index + 1) * piecesPerFeed_; ++chosen) {
    const std::optional<int64_t> theirs = calibration_->choice_.find(pieceAt(chosen));
    if (theirs && !calibration_->isHeldOut(*theirs / piecesPerFeed_)) return false;
  }
  return true;
}

void FileSamples::shareFilesWith(std::shared_ptr<const FileSamples> calibration) {
  calibration_ = std::move(calibration);
  identity = mix(identity, calibration_->feedIdentity);
}

FileSamples::Place FileSamples::placeOf(int64_t chosen) const {
  const int64_t piece = pieceAt(chosen);
  const size_t part = std::ranges::upper_bound(firstPieces_, piece) - firstPieces_.begin() - 1;
  return {part, piece - firstPieces_[part]};
}

// `firstPieces` are those of the parts, and then the number of all.
Choice FileSamples::choose(std::span<const int64_t> firstPieces, int64_t limit) const {
  const bool hasState =
      std::ranges::any_of(inputs_, [](const Port& input) { return input.fedBy.has_value(); });
  if (!hasState || listing_.kind.kind == DataKind::Text) return Choice::even(firstPieces.back(), limit);
  std::vector<int64_t> ofFiles{0};
  for (size_t part = 1; part < source_.parts.size(); ++part) {
    if (source_.parts[part].file != source_.parts[part - 1].file) ofFiles.push_back(firstPieces[part]);
  }
  ofFiles.push_back(firstPieces.back());
  return Choice::ofRuns(ofFiles, limit);
}

// Where each part is one piece, only the chosen are prepared, and only the first is opened.
void FileSamples::openParts(const ReadRequest& request) {
  const int64_t parts = std::ssize(source_.parts);
  const bool mustCount = source_.holds == Holds::Samples;
  std::vector<int64_t> oneEach(parts + 1);
  std::iota(oneEach.begin(), oneEach.end(), 0);
  const Choice ofParts = choose(oneEach, mustCount ? 0 : request.settings.maxSamples);
  std::vector<size_t> wanted(ofParts.count());
  for (int64_t i = 0; i < ofParts.count(); ++i) wanted[i] = ofParts[i];
  readPart_ = source_.open(wanted, request.progress);

  labels = source_.labels;
  if (hasClassFolders()) labels.clear();
  Stage stage(request.progress, "Reading samples", parts);
  for (int64_t part = 0; part < parts; ++part) {
    int64_t pieces = 1;
    if (part == 0 || mustCount) {
      const Progress progress = parts == 1 ? request.progress : request.progress.silent();
      pieces = reading("samples", pathOf(part), [&] { return openPart(part, progress); });
    }
    if (hasClassFolders()) labels.insert(labels.end(), pieces, listing_.classes[source_.parts[part].file]);
    firstPieces_.push_back(firstPieces_.back() + pieces);
    stage.advance();
  }
  choice_ = choose(firstPieces_, request.settings.maxSamples);
}

// Takes over the part's notes and labels, and returns its number of pieces.
int64_t FileSamples::openPart(size_t part, const Progress& progress) {
  const SampleFile content = readPart_(part, progress);
  const auto binding = open_.insert(part, Binding(content, inputs_, source_.holds));
  if (part == 0) {
    piecesPerFeed_ = binding->piecesPerFeed();
    preprocessing =
        content.preprocessing.empty() ? "none; the samples are fed as they are" : content.preprocessing;
    for (const Port& input : inputs_) {
      if (!binding->gives(input.name)) filledInputs.push_back(input.name);
    }
    binding->read(0);
  }
  checkBatching(*binding);
  addNotes(binding->notes());
  if (!hasClassFolders()) labels.insert(labels.end(), content.labels.begin(), content.labels.end());
  return binding->pieceCount();
}

std::shared_ptr<const Binding> FileSamples::reopen(size_t part) const {
  return open_.get(part, [&] {
    Binding binding(readPart_(part, {}), inputs_, source_.holds);
    checkBatching(binding);
    if (binding.pieceCount() != firstPieces_[part + 1] - firstPieces_[part])
      throw InputError("The file has changed since it was opened. Open the samples again.");
    return binding;
  });
}

void FileSamples::checkBatching(const Binding& binding) const {
  if (binding.piecesPerFeed() == piecesPerFeed_) return;
  throw InputError(
      fmt::format("One of it and {} holds whole batches, and the other single samples. Save them alike.",
                  listing_.files.front().filename().string()));
}

void FileSamples::takeLabels(LabelFile file) {
  labels = std::move(file.labels);
  files.push_back(resolved(file.path));
  std::ranges::transform(file.files, std::back_inserter(files), resolved);
  addNotes(file.notes);
  if (listing_.kind.kind == DataKind::Recordings && labels.size() == listing_.files.size()) {
    if (kindOfLabels(labels) == LabelKind::Text && source_.parts.size() != listing_.files.size()) {
      throw InputError(
          "It has a text for each recording, and the model's fixed length cuts those into frames. Give "
          "recordings "
          "that fit one frame, or a model of open length.");
    }
    const Labels ofFiles = std::exchange(labels, {});
    for (const Part& frame : source_.parts) labels.push_back(ofFiles[frame.file]);
  }
  // A piece may itself be a whole batch.
  const auto& shape = inputs_.front().shape;
  const int64_t batch = piecesPerFeed_ == 1 && shape && !shape->empty() ? shape->front() : 1;
  const int64_t each = std::ssize(labels) / pieceCount();
  if (std::ssize(labels) % pieceCount() != 0 || each == 0 || (each != 1 && each != batch)) {
    throw InputError(fmt::format("It holds {}, and {} holds {}. Give one label for each evaluation sample.",
                                 counted(std::ssize(labels), "label"), origin,
                                 counted(pieceCount(), "sample")));
  }
}

void FileSamples::keepChosenLabels() {
  const int64_t each = std::ssize(labels) / pieceCount();
  Labels kept;
  for (int64_t chosen = 0; each > 0 && chosen < count() * piecesPerFeed_; ++chosen)
    std::copy_n(labels.begin() + pieceAt(chosen) * each, each, std::back_inserter(kept));
  labels = std::move(kept);
}

void FileSamples::identify(const ReadRequest& request) {
  feedIdentity = fingerprint(identityOf(request.settings, inputs_), listing_.kind.kind);
  const auto add = [&](const fs::path& file) {
    files.push_back(resolved(file));
    feedIdentity = mix(feedIdentity, versionOf(files.back()));
  };
  std::ranges::for_each(source_.companions, add);
  for (const fs::path& file : listing_.files) {
    request.progress.throwIfStopped();
    std::error_code ignored;
    if (fs::is_directory(file, ignored)) {
      std::ranges::for_each(entriesOf(file).files, add);
    } else {
      add(file);
    }
  }
}

void FileSamples::addNotes(const std::vector<std::string>& more) {
  for (const std::string& note : more) {
    if (notes.size() < kMostNotes && std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
  }
}

}  // namespace quantscope
