#include "core/data/file_samples.h"

#include "core/base/descriptor.h"
#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/data/labels.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPartsKeptOpen = 8;
constexpr size_t kMostNotes = 12;

// Members are unpacked by structured bindings, so that a new one cannot be left out unnoticed.
Fingerprint identityOf(const DataSettings& settings, const std::vector<Port>& inputs) {
  const auto& [samples, evaluation, labels, inputShapes, images, textColumns, sequenceLength, sampleRate,
               maxSamples] = settings;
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

int64_t limited(int64_t count, int64_t limit) {
  return limit > 0 ? std::min(count, limit) : count;
}

}  // namespace

FileSamples::FileSamples(const fs::path& path, Listing listing, const ReadRequest& request,
                         const fs::path& labelFile)
    : path_(path),
      listing_(std::move(listing)),
      inputs_(request.inputs),
      source_(listing_.kind.source(listing_.files, request)),
      open_(Priority::Low, kPartsKeptOpen) {
  origin = (path.has_filename() ? path : path.parent_path()).filename().string();
  addNotes(listing_.notes);
  addNotes(source_.notes);
  openParts(request);
  chosenCount_ = limited(pieceCount(), request.settings.maxSamples);
  if (chosenCount_ < piecesPerFeed_) {
    throw InputError(
        fmt::format("The model takes batches of {}, and there are only {}. Give at least one whole batch.",
                    piecesPerFeed_, chosenCount_));
  }
  if (chosenCount_ < pieceCount())
    notes.push_back(fmt::format("{} of the {} samples are used, spread evenly.", chosenCount_, pieceCount()));
  if (const int64_t left = chosenCount_ % piecesPerFeed_; left > 0)
    notes.push_back(
        fmt::format("The last {} did not fill a batch of {}.", counted(left, "sample"), piecesPerFeed_));

  if (!labels.empty() && std::ssize(labels) != pieceCount()) {
    if (labelFile.empty())
      notes.emplace_back("The labels were not used, since only some of the files have them.");
    labels.clear();
  }
  identify(request);
  if (!labelFile.empty()) reading("labels", labelFile, [&] { readLabelsFrom(labelFile, request); });
  keepChosenLabels();
  identity = mix(feedIdentity, contentFingerprint<int64_t>(labels));
}

Feed FileSamples::read(int64_t index) const {
  if (index < 0 || index >= count()) throw Error(fmt::format("{} has no sample {}.", origin, index));
  std::vector<Feed> pieces;
  for (int64_t chosen = index * piecesPerFeed_; std::ssize(pieces) < piecesPerFeed_; ++chosen) {
    const Place place = placeOf(chosen);
    pieces.push_back(
        reading("samples", fileOf(place.part), [&] { return reopen(place.part)->read(place.piece); }));
  }
  Feed feed = joinPieces(pieces);
  fillInputs(feed, inputs_);
  return feed;
}

std::string FileSamples::nameOf(int64_t index) const {
  const Place place = placeOf(index * piecesPerFeed_);
  const fs::path& file = fileOf(place.part);
  const int64_t line = source_.parts[place.part].line;
  std::string within = line > 0 ? fmt::format("line {}", line) : "";
  if (source_.holds == Holds::Samples)
    within = reading("samples", file, [&] { return reopen(place.part)->placeOf(place.piece); });
  return fmt::format("sample {} ({}{}{})", index + 1, within, within.empty() ? "" : " of ",
                     file == path_ ? origin : (origin / file.lexically_relative(path_)).string());
}

Thumbnail FileSamples::thumbnail(int64_t index) const {
  if (source_.holds != Holds::OneSample) return {};
  const size_t part = placeOf(index * piecesPerFeed_).part;
  return reading("samples", fileOf(part), [&] {
    const SampleFile content = readPart_(part, {});
    return content.thumbnail ? content.thumbnail() : Thumbnail();
  });
}

FileSamples::Place FileSamples::placeOf(int64_t chosen) const {
  const int64_t piece = pieceAt(chosen);
  const size_t part = std::ranges::upper_bound(firstPieces_, piece) - firstPieces_.begin() - 1;
  return {part, piece - firstPieces_[part]};
}

// Where each part is one piece, only the chosen are prepared, and only the first is opened.
void FileSamples::openParts(const ReadRequest& request) {
  const int64_t parts = std::ssize(source_.parts);
  const bool mustCount = source_.holds == Holds::Samples;
  std::vector<size_t> wanted(mustCount ? parts : limited(parts, request.settings.maxSamples));
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = i * parts / wanted.size();
  readPart_ = source_.open(wanted, request.progress);

  labels = source_.labels;
  if (hasClassFolders()) labels.clear();
  Stage stage(request.progress, "Reading samples", parts);
  for (int64_t part = 0; part < parts; ++part) {
    int64_t pieces = 1;
    if (part == 0 || mustCount) {
      const Progress progress = parts == 1 ? request.progress : request.progress.silent();
      pieces = reading("samples", fileOf(part), [&] { return openPart(part, progress); });
    }
    if (hasClassFolders()) labels.insert(labels.end(), pieces, listing_.classes[source_.parts[part].file]);
    firstPieces_.push_back(firstPieces_.back() + pieces);
    stage.advance();
  }
}

// Takes over the part's notes and labels, and returns its number of pieces.
int64_t FileSamples::openPart(size_t part, const Progress& progress) {
  const SampleFile content = readPart_(part, progress);
  const auto binding = open_.insert(part, Binding(content, inputs_, source_.holds));
  if (part == 0) {
    piecesPerFeed_ = binding->piecesPerFeed();
    preprocessing = content.preprocessing;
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

void FileSamples::readLabelsFrom(const fs::path& file, const ReadRequest& request) {
  const bool areFiles = std::ssize(listing_.files) == pieceCount() || listing_.files.size() > 1;
  labels = readLabels(file, areFiles ? Files(listing_.files) : Files(), ClassNames(request.model));
  files.push_back(resolved(file));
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
  std::vector<int64_t> kept;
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
