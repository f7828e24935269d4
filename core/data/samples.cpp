#include "core/data/samples.h"

#include <fmt/format.h>

#include "core/base/cache.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/binding.h"
#include "core/data/image_reader.h"
#include "core/data/labels.h"
#include "core/data/listing.h"
#include "core/data/synthetic.h"
#include "core/data/thumbnail.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kFilesKeptOpen = 8;
constexpr size_t kMostNotes = 12;

// Runs the action, and adds the path to its refusal.
template <class Action>
auto reading(std::string_view what, const fs::path& path, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(fmt::format("Cannot use the {} in {}. {}", what, path.string(), error.what()));
  }
}

void checkInputShapes(const std::map<std::string, Shape>& shapes, const std::vector<Port>& inputs) {
  for (const auto& [name, shape] : shapes) {
    const auto input = std::ranges::find(inputs, name, &Port::name);
    if (input == inputs.end()) {
      std::vector<std::string> names;
      std::ranges::transform(inputs, std::back_inserter(names), &Port::name);
      throw InputError(fmt::format("A shape is given for \"{}\", but the model has no such input. It has {}.",
                                   name, names.empty() ? "none" : listed(names, 8)));
    }
    if (input->shape && !fitsShape(shape, *input->shape)) {
      throw InputError(fmt::format(
          "The shape {} is given for \"{}\", but the model wants {}. Only open dimensions can be set.",
          formatShape(shape), name, describe(*input)));
    }
  }
}

// The given shapes close the inputs' open dimensions, apart from the batch, where a file cannot.
ReadRequest requestFor(const FileKind& kind, const DataSettings& settings, std::vector<Port> inputs) {
  if (inputs.empty()) throw InputError("The model has no inputs, so it takes no samples.");
  for (Port& input : inputs) {
    if (!isConvertible(input.type)) {
      throw InputError(
          fmt::format("The model wants \"{}\" as {}, and samples can only be numbers or booleans.",
                      input.name, describe(input)));
    }
    const auto given = settings.inputShapes.find(input.name);
    if (given == settings.inputShapes.end() || (input.shape && !kind.needsShape)) continue;
    Shape shape = given->second;
    if (shape.size() > 1) shape.front() = input.shape ? input.shape->front() : -1;
    input.shape = shape;
  }
  return {std::move(inputs), settings.images};
}

Fingerprint versionOf(const fs::path& file) {
  std::error_code unknown;
  return fingerprint(fs::absolute(file).native(), fs::file_size(file, unknown),
                     fs::last_write_time(file, unknown).time_since_epoch().count());
}

Fingerprint identityOf(const ReadRequest& request) {
  const auto& [resize, crop, mean, deviation, bgr] = request.images;
  Fingerprint identity =
      fingerprint(spelled(resize.value_or(ImageSize())), spelled(crop.value_or(ImageSize())),
                  contentFingerprint<float>(mean), contentFingerprint<float>(deviation), bgr);
  for (const Port& input : request.inputs) identity = fingerprint(identity, input.name, describe(input));
  return identity;
}

// The pieces of all files in a row, fed a batch at a time. Only a few files are open at once.
class FileSamples : public Samples {
 public:
  FileSamples(const fs::path& path, Listing listing, ReadRequest request, const Progress& progress)
      : listing_(std::move(listing)), request_(std::move(request)) {
    origin = (path.has_filename() ? path : path.parent_path()).filename().string();
    identity = identityOf(request_);
    addNotes(listing_.notes);
    Stage stage(progress, "Reading samples", std::ssize(listing_.files));
    for (size_t file = 0; file < listing_.files.size(); ++file) {
      addFile(file, progress);
      identity = mix(identity, versionOf(listing_.files[file]));
      stage.advance();
    }
    const int64_t pieces = firstPieces_.back();
    if (std::ssize(labels) != pieces) labels.clear();
    if (pieces < piecesPerFeed_) {
      throw InputError(
          fmt::format("Cannot use the samples in {}. The model takes batches of {}, and there are only {}. "
                      "Give at least one whole batch.",
                      path.string(), piecesPerFeed_, pieces));
    }
    if (const int64_t left = pieces % piecesPerFeed_; left > 0) {
      notes.push_back(
          fmt::format("The last {} did not fill a batch of {}.", counted(left, "sample"), piecesPerFeed_));
      if (!labels.empty()) labels.resize(pieces - left);
    }
  }

  int64_t count() const override { return firstPieces_.back() / piecesPerFeed_; }

  Feed read(int64_t index) const override {
    if (index < 0 || index >= count()) throw Error(fmt::format("{} has no sample {}.", origin, index));
    std::vector<Feed> pieces;
    for (int64_t piece = index * piecesPerFeed_; std::ssize(pieces) < piecesPerFeed_; ++piece) {
      const size_t file = std::ranges::upper_bound(firstPieces_, piece) - firstPieces_.begin() - 1;
      pieces.push_back(reading("samples", listing_.files[file],
                               [&] { return reopen(file)->read(piece - firstPieces_[file]); }));
    }
    return joinPieces(pieces);
  }

  void readLabelsFrom(const fs::path& path) {
    labels = readLabels(path, listing_.files);
    identity = mix(identity, contentFingerprint<int64_t>(labels));
    const int64_t pieces = firstPieces_.back();
    // A piece may itself be a whole batch.
    const auto& shape = request_.inputs.front().shape;
    const int64_t batch = piecesPerFeed_ == 1 && shape && !shape->empty() ? shape->front() : 1;
    if (std::ssize(labels) == pieces) {
      labels.resize(count() * piecesPerFeed_);
    } else if (std::ssize(labels) % pieces != 0 || std::ssize(labels) / pieces != batch || labels.empty()) {
      throw InputError(fmt::format("It holds {}, and {} holds {}. Give one label for each evaluation sample.",
                                   counted(std::ssize(labels), "label"), origin, counted(pieces, "sample")));
    }
  }

  bool hasClassFolders() const { return !listing_.classes.empty(); }

 private:
  void addFile(size_t file, const Progress& progress) {
    int64_t pieces = 1;
    if (file == 0 || listing_.kind.holds == Holds::Samples) {
      pieces = reading("samples", listing_.files[file], [&] { return open(file, progress); });
    }
    if (hasClassFolders()) labels.insert(labels.end(), pieces, listing_.classes[file]);
    firstPieces_.push_back(firstPieces_.back() + pieces);
  }

  // Takes over the file's notes and labels, and returns its number of pieces.
  int64_t open(size_t file, const Progress& progress) {
    ReadRequest request = request_;
    request.progress = listing_.files.size() == 1 ? progress : progress.silent();
    const SampleFile content = listing_.kind.read(listing_.files[file], request);
    const auto binding = open_.insert(file, Binding(content, request.inputs, listing_.kind.holds));
    if (file == 0) {
      piecesPerFeed_ = binding->piecesPerFeed();
      binding->read(0);
    }
    checkBatching(*binding);
    addNotes(binding->notes());
    if (!hasClassFolders()) labels.insert(labels.end(), content.labels.begin(), content.labels.end());
    return binding->pieceCount();
  }

  std::shared_ptr<const Binding> reopen(size_t file) const {
    return open_.get(file, [&] {
      Binding binding(listing_.kind.read(listing_.files[file], request_), request_.inputs,
                      listing_.kind.holds);
      checkBatching(binding);
      if (binding.pieceCount() != firstPieces_[file + 1] - firstPieces_[file]) {
        throw InputError("The file has changed since it was opened. Open the samples again.");
      }
      return binding;
    });
  }

  void checkBatching(const Binding& binding) const {
    if (binding.piecesPerFeed() == piecesPerFeed_) return;
    throw InputError(
        fmt::format("One of it and {} holds whole batches, and the other single samples. Save them alike.",
                    listing_.files.front().filename().string()));
  }

  void addNotes(const std::vector<std::string>& more) {
    for (const std::string& note : more) {
      if (notes.size() < kMostNotes && std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
    }
  }

  Listing listing_;
  ReadRequest request_;
  std::vector<int64_t> firstPieces_{0};  // of each file, and then the number of all
  int64_t piecesPerFeed_ = 1;
  mutable Cache<Binding> open_{Remaking::Cheap, kFilesKeptOpen};
};

std::shared_ptr<FileSamples> openFiles(const fs::path& path, const DataSettings& settings,
                                       const std::vector<Port>& inputs, const Progress& progress) {
  Listing listing = reading("samples", path, [&] { return listSamples(path, settings.labels, progress); });
  ReadRequest request = reading("samples", path, [&] { return requestFor(listing.kind, settings, inputs); });
  return std::make_shared<FileSamples>(path, std::move(listing), std::move(request), progress);
}

std::shared_ptr<FileSamples> openEvaluation(const fs::path& path, const DataSettings& settings,
                                            const std::vector<Port>& inputs, const Progress& progress) {
  auto samples = openFiles(path, settings, inputs, progress);
  if (!settings.labels.empty()) {
    reading("labels", settings.labels, [&] { samples->readLabelsFrom(settings.labels); });
  } else if (samples->hasClassFolders()) {
    samples->notes.emplace_back(
        "Subfolders were taken as classes: by their numbers, or else in the order of their names.");
  }
  return samples;
}

}  // namespace

Data openData(const DataSettings& settings, const std::vector<Port>& inputs, const Progress& progress) {
  checkInputShapes(settings.inputShapes, inputs);
  const fs::path& evaluation = settings.evaluation.empty() ? settings.samples : settings.evaluation;
  Data data;
  if (settings.samples.empty()) {
    const auto synthetic = syntheticSamples(inputs, settings.inputShapes);
    if (evaluation.empty() && !settings.labels.empty()) {
      synthetic->notes.emplace_back("The labels were not used, since there are no samples.");
    }
    data = {synthetic, synthetic};
  } else if (evaluation != settings.samples) {
    data.calibration = openFiles(settings.samples, settings, inputs, progress);
  }
  if (!evaluation.empty()) data.evaluation = openEvaluation(evaluation, settings, inputs, progress);
  if (!data.calibration) data.calibration = data.evaluation;
  return data;
}

QImage firstImageAsFed(const DataSettings& settings, const std::vector<Port>& inputs) {
  if (settings.samples.empty()) return {};
  checkInputShapes(settings.inputShapes, inputs);
  const Listing listing = reading("samples", settings.samples,
                                  [&] { return listSamples(settings.samples, settings.labels, {}); });
  if (listing.kind.read != readImage) return {};
  const fs::path& first = listing.files.front();
  return reading("samples", first,
                 [&] { return imageAsFed(first, requestFor(listing.kind, settings, inputs)); });
}

}  // namespace quantscope
