#include <fmt/format.h>

#include <QByteArray>
#include <QFileInfo>
#include <system_error>

#include "app/commands.h"
#include "app/terminal.h"
#include "core/base/process.h"
#include "core/base/python.h"
#include "core/base/text.h"
#include "core/data/recorded_feeds.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

// As a shell has them.
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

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
void askPythonToRecord(const Recording& recording) {
  const QByteArray earlier = qgetenv("PYTHONPATH");
  const QByteArray startup((pythonFolder() / "quantscope/startup").c_str());
  qputenv("PYTHONPATH", earlier.isEmpty() ? startup : startup + ':' + earlier);
  qputenv("QUANTSCOPE_RECORD_FOLDER", QByteArray(fs::absolute(recording.folder).c_str()));
  qputenv("QUANTSCOPE_RECORD_FEEDS", QByteArray::number(qint64{recording.mostFeeds}));
  qputenv("QUANTSCOPE_RECORD_BYTES", QByteArray::number(qint64{recording.mostBytes}));
}

int run(const std::vector<std::string>& command) {
  try {
    return runInForeground(command);
  } catch (const std::system_error& error) {
    tell("error", fmt::format("{} cannot be started: {}.", command.front(), error.code().message()));
    return error.code() == std::errc::no_such_file_or_directory ? kNotFound : kNotExecutable;
  }
}

}  // namespace

Status runRecord(const Arguments& arguments, const Progress&) {
  const Recording& recording = arguments.recording;
  const bool madeFolder = prepareFolder(recording.folder);
  askPythonToRecord(recording);
  const int status = run(recording.command);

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
