#include "core/data/recorded_feeds.h"

#include <QCryptographicHash>

#include "core/base/text.h"
#include "core/data/listing.h"
#include "core/data/model_config.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMarker = "recorded.json";

// Of the file's size and its two ends, so that it takes no time. The recorder computes the same.
std::string digestOf(const fs::path& model) {
  constexpr int64_t kEndBytes = 1 << 20;
  const ByteSource bytes = fileBytes(model);
  const std::string digested = std::to_string(bytes.size) + bytes.text(0, kEndBytes) +
                               bytes.text(std::max<int64_t>(bytes.size - kEndBytes, 0), kEndBytes);
  return QCryptographicHash::hash(QByteArrayView(digested), QCryptographicHash::Sha256).toHex().toStdString();
}

std::string nameOf(const RecordedModel& recorded) {
  return recorded.folder.filename().string();
}

bool feedsAll(const RecordedModel& recorded, const std::vector<Port>& inputs) {
  return recorded.inputs.size() == inputs.size() && std::ranges::all_of(inputs, [&](const Port& input) {
           return std::ranges::count(recorded.inputs, input.name) > 0;
         });
}

// A second stage gets an empty batch whenever the first finds nothing.
RecordedFeeds withoutEmpty(RecordedFeeds feeds, const ReadRequest& request) {
  const size_t skipped = std::erase_if(feeds.files, [&](const fs::path& file) {
    request.progress.throwIfStopped();
    return reading("samples", file, [&] {
      return std::ranges::all_of(readNumpy(file, request).arrays, [](const NamedArray& array) {
        return elementCount(array.open().shape) == 0;
      });
    });
  });
  if (feeds.files.empty()) throw InputError("It holds no samples: every recorded feed is empty.");
  if (skipped > 0) feeds.notes.push_back(fmt::format("Empty feeds were skipped: {}.", skipped));
  return feeds;
}

}  // namespace

std::vector<RecordedModel> recordedModels(const fs::path& folder, const Progress& progress) {
  std::error_code ignored;
  std::vector<RecordedModel> models;
  const bool isOne = fs::exists(folder / kMarker, ignored);
  for (const fs::path& inner : isOne ? std::vector{folder} : entriesOf(folder, progress).folders) {
    if (!fs::exists(inner / kMarker, ignored)) continue;
    const JsonValue marker = readJsonFile(inner / kMarker);
    RecordedModel model{inner, marker["model"].text, marker["digest"].text};
    for (const JsonValue& input : marker["inputs"].children) model.inputs.push_back(input.text);
    std::ranges::copy_if(entriesOf(inner, progress).files, std::back_inserter(model.feeds),
                         [](const fs::path& file) { return file.extension() == ".npz"; });
    if (!model.feeds.empty()) models.push_back(std::move(model));
  }
  return models;
}

std::optional<RecordedFeeds> findRecordedFeeds(const fs::path& folder, const ReadRequest& request) {
  const std::vector<RecordedModel> models = recordedModels(folder, request.progress);
  if (models.empty()) return std::nullopt;
  if (models.front().folder == folder) return withoutEmpty({models.front().feeds}, request);
  const std::string digest = request.model.empty() ? "" : digestOf(request.model);
  const auto likeness = [&](const RecordedModel& recorded) {
    std::error_code missing;
    return std::tuple(recorded.digest == digest, fs::equivalent(recorded.model, request.model, missing),
                      feedsAll(recorded, request.inputs));
  };
  const RecordedModel& best = *std::ranges::max_element(models, {}, likeness);
  const auto [isSame, isInPlace, fits] = likeness(best);
  RecordedFeeds found;
  std::vector<std::string> alike;
  for (const RecordedModel& recorded : models) {
    if (likeness(recorded) != likeness(best)) continue;
    alike.push_back(nameOf(recorded));
    found.files.insert(found.files.end(), recorded.feeds.begin(), recorded.feeds.end());
  }
  if (isSame) return withoutEmpty(found, request);
  if (!isInPlace && (!fits || alike.size() > 1)) {
    throw InputError(fmt::format("It holds the feeds of {}, and none was recorded with this model. {}",
                                 listed(alike, 8),
                                 fits ? "Name the subfolder to use." : "Record a program that runs it."));
  }
  found.notes.push_back(fmt::format("The feeds in {} were recorded with another {}.", listed(alike),
                                    isInPlace ? "version of the model" : "model that has the same inputs"));
  return withoutEmpty(found, request);
}

}  // namespace quantscope
