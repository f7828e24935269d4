#include "core/base/python.h"

#include <fmt/format.h>

#include <QDir>
#include <QProcess>
#include <mutex>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/parse.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr int kRefused = 2;  // the exit status that comes with a message for the user
constexpr int kPollMs = 50;

struct Choice {
  std::mutex mutex;
  fs::path interpreter;
};

Choice& choice() {
  static Choice chosen;
  return chosen;
}

// Python looks for modules in its working folder, so that is one of ours and never a model's.
void start(QProcess& process, const std::string& module, const fs::path& folder) {
  QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
  QStringList searched{QFile::decodeName(pythonFolder().c_str())};
  for (const QString& entry : environment.value("PYTHONPATH").split(':', Qt::SkipEmptyParts))
    searched << QDir(entry).absolutePath();
  environment.insert("PYTHONPATH", searched.join(':'));
  environment.insert("PYTHONDONTWRITEBYTECODE", "1");
  process.setProcessEnvironment(environment);
  process.setWorkingDirectory(QFile::decodeName(folder.c_str()));
  process.setStandardInputFile(QProcess::nullDevice());
  process.start(QFile::decodeName(pythonInterpreter().c_str()), {"-m", QString::fromStdString(module)});
  if (process.waitForStarted(-1)) return;
  throw InputError(
      fmt::format("This needs Python, and {} cannot be started. Install python3, or choose "
                  "an interpreter (--python).",
                  pythonInterpreter().string()));
}

// It prints "DONE TOTAL" as it goes.
void follow(QProcess& process, const std::string& stage, const Progress& progress) {
  try {
    while (process.state() != QProcess::NotRunning) {
      progress.throwIfStopped();
      process.waitForFinished(kPollMs);
      while (process.canReadLine()) {
        const QList<QByteArray> counts = process.readLine().trimmed().split(' ');
        progress.report(stage, counts.front().toLongLong(), counts.back().toLongLong());
      }
    }
    progress.throwIfStopped();
  } catch (const Cancelled&) {
    process.kill();
    process.waitForFinished();
    throw;
  }
}

}  // namespace

void choosePython(const fs::path& interpreter) {
  const std::scoped_lock lock(choice().mutex);
  choice().interpreter = interpreter;
}

fs::path chosenPython() {
  const std::scoped_lock lock(choice().mutex);
  return choice().interpreter;
}

// Links stay, since they are what makes an environment virtual.
fs::path pythonInterpreter() {
  fs::path path = chosenPython();
  if (path.empty()) path = qgetenv("QUANTSCOPE_PYTHON").toStdString();
  if (path.empty()) path = qgetenv("QUANTSCOPE_WHEEL_PYTHON").toStdString();  // set by the wheel's launcher
  if (path.empty()) return "python3";
  std::error_code ignored;
  if (fs::is_regular_file(path / "bin/python", ignored)) path /= "bin/python";
  return path.has_parent_path() ? fs::absolute(path) : path;
}

fs::path pythonFolder() {
  return installationFolder() / "share/quantscope/python";
}

void runPython(const std::string& module, const fs::path& folder, const std::string& stage,
               const Progress& progress) {
  progress.report(stage);
  QProcess process;
  start(process, module, folder);
  follow(process, stage, progress);
  const bool exited = process.exitStatus() == QProcess::NormalExit;
  if (exited && process.exitCode() == 0) return;
  const std::string said = process.readAllStandardError().toStdString();
  const std::string last(split(trimmed(said), "\n").back());
  if (exited && process.exitCode() == kRefused && !last.empty()) throw InputError(last);
  throw InputError(fmt::format("{} in {} failed. {}", stage, pythonInterpreter().string(),
                               last.empty() ? "It gave no reason; is it a Python 3 interpreter?" : last));
}

}  // namespace quantscope
