#include "core/base/python.h"

#include <fmt/format.h>

#include <QDir>
#include <QFile>
#include <mutex>

#include "core/base/atomic_file.h"
#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/parse.h"
#include "core/base/subprocess.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr int kRefused = 2;  // the exit status that comes with a message for the user

struct Choice {
  std::mutex mutex;
  fs::path interpreter;
};

Choice& choice() {
  static Choice chosen;
  return chosen;
}

// Python looks for modules in its working folder, so that is one of ours and never a model's.
ProgramResult runModule(const std::string& module, const fs::path& folder, const std::string& stage,
                        const Progress& progress) {
  std::string searched = pythonFolder();
  for (const QString& entry : qEnvironmentVariable("PYTHONPATH").split(':', Qt::SkipEmptyParts))
    searched += ':' + QDir(entry).absolutePath().toStdString();
  const auto follow = [&](std::string_view output) {
    const auto counts = split(split(trimmed(output), "\n").back(), " ");
    progress.report(stage, parseNumber<int64_t>(counts.front()).value_or(0),
                    parseNumber<int64_t>(counts.back()).value_or(0));
  };
  try {
    return runProgram({{pythonInterpreter(), "-m", module},
                       {{"PYTHONPATH", searched}, {"PYTHONDONTWRITEBYTECODE", "1"}},
                       folder,
                       follow},
                      progress);
  } catch (const InputError&) {
    throw InputError(fmt::format(
        "This needs Python, and {} cannot be started. Install python3, or choose an interpreter (--python).",
        pythonInterpreter().string()));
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

JsonValue askPython(const std::string& module, const std::string& request, const fs::path& folder,
                    const std::string& stage, const Progress& progress) {
  progress.report(stage);
  writeFileAtomically(folder / "request.json", request);
  const ProgramResult finished = runModule(module, folder, stage, progress);
  // An answer may also tell of a crash that followed it.
  if (QFile answer(folder / "answer.json"); answer.open(QIODevice::ReadOnly))
    return parseEditedJson(answer.readAll().toStdString());
  const std::string last(split(trimmed(finished.errors), "\n").back());
  if (finished.status == kRefused && !last.empty()) throw InputError(last);
  throw InputError(fmt::format("{} in {} failed. {}", stage, pythonInterpreter().string(),
                               last.empty() ? "It gave no reason; is it a Python 3 interpreter?" : last));
}

}  // namespace quantscope
