#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <QByteArray>
#include <atomic>
#include <csignal>

#include "app/commands.h"
#include "app/terminal.h"
#include "core/base/text.h"
#include "core/data/python.h"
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
  if (access(folder.c_str(), W_OK) != 0)
    throw InputError(fmt::format("{} is not writable.", folder.string()));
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

// The program shares the terminal, and so gets Ctrl+C itself. A signal that a process sends us is passed on.
void passSignalsTo(pid_t program) {
  static std::atomic<pid_t> receiver;
  receiver = program;
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int signal, siginfo_t* info, void*) {
    if (info->si_code == SI_USER) kill(receiver, signal);
  };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaction(signal, &action, nullptr);
}

int run(std::vector<std::string> command) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  std::signal(SIGXFSZ, SIG_DFL);
  pid_t program = 0;
  if (const int problem = posix_spawnp(&program, words.front(), nullptr, nullptr, words.data(), environ)) {
    tell("error",
         fmt::format("{} cannot be started: {}.", command.front(), std::generic_category().message(problem)));
    return problem == ENOENT ? kNotFound : kNotExecutable;
  }
  passSignalsTo(program);
  int status = 0;
  while (waitpid(program, &status, 0) < 0 && errno == EINTR) continue;
  return WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status);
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
