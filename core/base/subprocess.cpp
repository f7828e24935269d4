#include "core/base/subprocess.h"

#include <fmt/format.h>
#include <unistd.h>

#include <QProcess>
#include <QScopeGuard>
#include <atomic>
#include <csignal>
#include <optional>

namespace quantscope {
namespace {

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

void start(QProcess& process, const Program& program) {
  QStringList words;
  for (const std::string& word : program.words) words << QString::fromLocal8Bit(word.c_str());
  QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
  for (const auto& [name, value] : program.environment) environment.insert(name.c_str(), value.c_str());
  process.setProcessEnvironment(environment);
  process.setWorkingDirectory(program.folder.c_str());
  if (program.inForeground) {
    process.setProcessChannelMode(QProcess::ForwardedChannels);
    process.setInputChannelMode(QProcess::ForwardedInputChannel);
    process.setChildProcessModifier([] { std::signal(SIGXFSZ, SIG_DFL); });
  } else {
    process.setStandardInputFile(QProcess::nullDevice());
    process.setChildProcessModifier([] { setpgid(0, 0); });
  }
  process.start(words.front(), words.sliced(1));
  if (process.waitForStarted(-1)) return;
  throw InputError(
      fmt::format("{} cannot be started: {}.", program.words.front(), process.errorString().toStdString()));
}

}  // namespace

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

ProgramResult runProgram(const Program& program, const Progress& progress) {
  constexpr int kPollMs = 50;
  constexpr size_t kKeptBytes = 1 << 16;
  QProcess process;
  start(process, program);
  const auto child = static_cast<pid_t>(process.processId());
  if (program.inForeground) passSignalsTo(child);
  const auto killGroup = qScopeGuard([&] {
    if (process.state() == QProcess::NotRunning) return;
    kill(-child, SIGKILL);
    process.waitForFinished();
  });
  ProgramResult finished;
  const auto keep = [](std::string& text, const QByteArray& more) {
    text.append(more.constData(), more.size());
    if (text.size() > kKeptBytes) text.erase(0, text.size() - kKeptBytes);
  };
  while (process.state() != QProcess::NotRunning) {
    process.waitForFinished(kPollMs);
    if (program.inForeground) continue;
    keep(finished.output, process.readAllStandardOutput());
    keep(finished.errors, process.readAllStandardError());
    progress.throwIfStopped();
    if (program.onOutput) program.onOutput(finished.output);
  }
  finished.status = process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -process.exitCode();
  return finished;
}

}  // namespace quantscope
