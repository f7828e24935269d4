#include "core/base/subprocess.h"

#include <fmt/format.h>
#include <unistd.h>

#include <QProcess>
#include <csignal>
#include <optional>

namespace quantscope {

std::vector<std::string> splitCommand(std::string_view line) {
  std::vector<std::string> words;
  std::optional<char> quote;
  bool inWord = false;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (!quote && std::isspace(static_cast<unsigned char>(c))) {
      inWord = false;
      continue;
    }
    if (!std::exchange(inWord, true)) words.emplace_back();
    const bool escapes = c == '\\' && i + 1 < line.size() && (!quote || (quote == '"' && line[i + 1] == '"'));
    if (escapes) {
      words.back() += line[++i];
    } else if (quote ? c == quote : c == '"' || c == '\'') {
      quote = quote ? std::nullopt : std::optional(c);
    } else {
      words.back() += c;
    }
  }
  if (quote) throw InputError(fmt::format("The command opens a {} that it does not close.", *quote));
  if (words.empty()) throw InputError("The command is empty.");
  return words;
}

ProgramResult runProgram(const std::vector<std::string>& words, const Progress& progress) {
  constexpr int kPollMs = 50;
  constexpr size_t kKeptBytes = 1 << 16;
  QStringList arguments;
  for (const std::string& word : words) arguments << QString::fromLocal8Bit(word.c_str());
  QProcess process;
  process.setChildProcessModifier([] { setpgid(0, 0); });
  process.setStandardInputFile(QProcess::nullDevice());
  const QString program = arguments.takeFirst();
  process.start(program, arguments);
  if (!process.waitForStarted(-1))
    throw InputError(
        fmt::format("{} cannot be started: {}.", words.front(), process.errorString().toStdString()));

  ProgramResult finished;
  const auto keep = [](std::string& text, const QByteArray& more) {
    text.append(more.constData(), more.size());
    if (text.size() > kKeptBytes) text.erase(0, text.size() - kKeptBytes);
  };
  const auto group = static_cast<pid_t>(process.processId());
  while (process.state() != QProcess::NotRunning) {
    if (progress.stopToken().stop_requested()) kill(-group, SIGKILL);
    process.waitForFinished(kPollMs);
    keep(finished.output, process.readAllStandardOutput());
    keep(finished.errors, process.readAllStandardError());
  }
  progress.throwIfStopped();
  finished.status = process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -1;
  return finished;
}

}  // namespace quantscope
