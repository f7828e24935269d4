#include "core/evaluate/user_evaluation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <QTemporaryDir>
#include <cmath>

#include "core/base/parse.h"
#include "core/base/subprocess.h"
#include "core/evaluate/trial.h"
#include "core/model/network_writer.h"
#include "core/plan/plan_identity.h"
#include "core/quantize/quantizer.h"

namespace quantscope {
namespace {

constexpr std::string_view kPlaceholder = "{model}";

std::string endOf(const std::string& text, std::string_view stream) {
  constexpr size_t kLines = 12;
  if (trimmed(text).empty()) return {};
  const std::vector<std::string_view> lines = split(trimmed(text), "\n");
  return fmt::format("\nIts {} ends:\n{}", stream,
                     fmt::join(std::span(lines).last(std::min(kLines, lines.size())), "\n"));
}

double runOn(const std::string& command, const std::filesystem::path& file, const Progress& progress) {
  std::vector<std::string> words = splitCommand(command);
  const std::string path = std::filesystem::absolute(file).string();
  for (std::string& word : words) {
    for (size_t at = word.find(kPlaceholder); at != std::string::npos;
         at = word.find(kPlaceholder, at + path.size()))
      word.replace(at, kPlaceholder.size(), path);
  }
  progress.report("Running your evaluation");
  const ProgramResult finished = runProgram(words, progress);
  const std::optional<double> number = parseNumber<double>(split(trimmed(finished.output), "\r\n").back());
  if (finished.status == 0 && number && std::isfinite(*number)) return *number;
  const std::string fault = finished.status < 0   ? "was killed"
                            : finished.status > 0 ? fmt::format("exited with status {}", finished.status)
                                                  : "printed no finite number as its last line";
  throw InputError(fmt::format("The evaluation of {} {}: {}{}{}", file.filename().string(), fault, command,
                               endOf(finished.output, "output"), endOf(finished.errors, "error output")));
}

}  // namespace

void checkCommand(const std::string& command) {
  splitCommand(command);
  if (command.find(kPlaceholder) == std::string::npos)
    throw InputError("The command must hold {model}, which stands for the file that it is to score.");
}

Figure evaluateFile(const Workspace& workspace, const std::string& command, const std::filesystem::path& file,
                    const Progress& progress) {
  checkCommand(command);
  const double original = *workspace.previewCaches().scores.get(
      fingerprint(command), [&] { return runOn(command, workspace.model().path, progress); });
  return {&kCommand, file == workspace.model().path ? original : runOn(command, file, progress), original};
}

Figure evaluatePlan(const Workspace& workspace, const std::string& command, const Plan& plan,
                    const Progress& progress) {
  Figure figure = evaluateFile(workspace, command, workspace.model().path, progress);
  figure.value = *workspace.previewCaches().scores.get(fingerprint(command, identityOf(plan)), [&] {
    const QTemporaryDir folder;
    if (!folder.isValid())
      throw Error("No temporary folder can be made: " + folder.errorString().toStdString());
    const std::filesystem::path file =
        std::filesystem::path(folder.path().toStdString()) / workspace.model().path.filename();
    const StagedModel staged(workspace.quantizer().apply(plan, progress)->network(), file, progress);
    return runOn(command, staged.path(), progress);
  });
  return figure;
}

}  // namespace quantscope
