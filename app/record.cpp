#include <fmt/format.h>

#include <QFileInfo>
#include <system_error>

#include "app/commands.h"
#include "app/terminal.h"
#include "core/base/python.h"
#include "core/base/subprocess.h"
#include "core/base/text.h"
#include "core/data/recorded_feeds.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

// As a shell has them.
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;
constexpr int kSignalled = 128;

// Returns whether it made the folder.
bool prepareFolder(const fs::path& folder) {
  std::error_code problem;
  const bool made = fs::create_directories(folder, problem);
  if (problem)
    throw InputError(fmt::format("Cannot make the folder {}: {}.", folder.string(), problem.message()));
  if (!fs::is_empty(folder, problem))
    throw InputError(fmt::format(
        "{} is not empty, and feeds are never mixed or replaced. Choose a new folder.", folder.string()));
  if (!QFileInfo(folder).isWritable()) throw InputError(fmt::format("{} is not writable.", folder.string()));
  return made;
}

// Python runs the first sitecustomize.py on its path before any program.
int runRecording(const Recording& recording) {
  const std::string earlier = qgetenv("PYTHONPATH").toStdString();
  const std::string startup = pythonFolder() / "quantscope/startup";
  const Program program{.words = recording.command,
                        .environment = {{"PYTHONPATH", earlier.empty() ? startup : startup + ':' + earlier},
                                        {"QUANTSCOPE_RECORD_FOLDER", fs::absolute(recording.folder)},
                                        {"QUANTSCOPE_RECORD_FEEDS", std::to_string(recording.mostFeeds)},
                                        {"QUANTSCOPE_RECORD_BYTES", std::to_string(recording.mostBytes)}},
                        .inForeground = true};
  try {
    const int status = runProgram(program, {}).status;
    return status < 0 ? kSignalled - status : status;
  } catch (const InputError& error) {
    tell("error", error.what());
    return QFileInfo::exists(recording.command.front().c_str()) ? kNotExecutable : kNotFound;
  }
}

}  // namespace

Status runRecord(const Arguments& arguments, const Progress&) {
  const Recording& recording = arguments.recording;
  const bool madeFolder = prepareFolder(recording.folder);
  const int status = runRecording(recording);

  const std::vector<RecordedModel> models = recordedModels(recording.folder);
  for (const RecordedModel& recorded : models) {
    tell("recorded",
         fmt::format("{} of {} in {}", counted(std::ssize(recorded.feeds), "feed"),
                     recorded.model.empty() ? "a model from memory" : recorded.model.filename().string(),
                     recorded.folder.string()));
  }
  std::error_code notEmpty;
  if (models.empty() && madeFolder) fs::remove(recording.folder, notEmpty);
  if (models.empty() && status != kNotFound && status != kNotExecutable) {
    tell("warning",
         "Nothing was recorded. The command must run an onnxruntime.InferenceSession in Python, without -I, "
         "-E or -S.");
  }
  return static_cast<Status>(status);
}

}  // namespace quantscope::cli
