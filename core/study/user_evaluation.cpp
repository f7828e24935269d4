#include "core/study/user_evaluation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/base/parse.h"
#include "core/base/subprocess.h"
#include "core/base/temporary_folder.h"
#include "core/data/companions.h"
#include "core/model/network_writer.h"
#include "core/plan/plan_identity.h"
#include "core/quantize/quantizer.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlaceholder = "{model}";

std::string endOf(const std::string& text, std::string_view stream) {
  constexpr size_t kLines = 12;
  if (trimmed(text).empty()) return {};
  const std::vector<std::string_view> lines = split(trimmed(text), "\n");
  return fmt::format("\nIts {} ends:\n{}", stream,
                     fmt::join(std::span(lines).last(std::min(kLines, lines.size())), "\n"));
}

ModelFolder folderAround(const fs::path& model) {
  fs::path root = model.parent_path();
  const fs::path above = root.parent_path();
  if (root.filename() == "onnx" || fs::exists(above / "model_index.json") ||
      (fs::exists(above / "config.json") && !fs::exists(root / "config.json")))
    root = above;
  ModelFolder folder =
      model.extension() == ".onnx" && fs::exists(model) ? listModelFolder(root) : ModelFolder{root};
  const fs::path name = model.lexically_relative(root);
  if (std::ranges::count(folder.models, name) == 0) folder.models.push_back(name);
  return folder;
}

// A script may load a model's whole folder. This links to what an export of that would hold, and so to
// nothing that a script made of the float model, such as an engine.
class Mirror {
 public:
  explicit Mirror(const fs::path& model) {
    const fs::path root = temporary_.path();
    const fs::path own = fs::absolute(model).lexically_normal();
    const ModelFolder folder = folderAround(own);
    model_ = root / own.lexically_relative(folder.root);
    fs::create_directories(model_.parent_path());
    const Companions files = findCompanions(folder, {});
    for (const auto* names : {&files.models, &files.copied}) {
      for (const fs::path& name : *names) {
        fs::create_directories((root / name).parent_path());
        fs::create_symlink(folder.root / name, root / name);
      }
    }
  }

  const fs::path& model() const { return model_; }

 private:
  TemporaryFolder temporary_;
  fs::path model_;
};

double runEvaluation(const std::string& command, const fs::path& file, const Progress& progress) {
  std::vector<std::string> words = splitCommand(command);
  const std::string path = std::filesystem::absolute(file).string();
  for (std::string& word : words) {
    for (size_t at = word.find(kPlaceholder); at != std::string::npos;
         at = word.find(kPlaceholder, at + path.size()))
      word.replace(at, kPlaceholder.size(), path);
  }
  progress.report("Running your evaluation");
  const ProgramResult finished = runProgram({words}, progress);
  const std::optional<double> number = parseNumber<double>(split(trimmed(finished.output), "\r\n").back());
  if (finished.status == 0 && number && std::isfinite(*number)) return *number;
  const std::string fault = finished.status < 0   ? "was killed"
                            : finished.status > 0 ? fmt::format("exited with status {}", finished.status)
                                                  : "printed no finite number as its last line";
  throw InputError(fmt::format("The evaluation of {} {}: {}{}{}", file.filename().string(), fault, command,
                               endOf(finished.output, "output"), endOf(finished.errors, "error output")));
}

}  // namespace

double evaluateApart(const std::string& command, const fs::path& file, const Progress& progress) {
  return runEvaluation(command, Mirror(file).model(), progress);
}

void checkCommand(const std::string& command) {
  splitCommand(command);
  if (command.find(kPlaceholder) == std::string::npos)
    throw InputError("The command must hold {model}, which stands for the file that it is to score.");
}

MetricValue evaluateFile(const Workspace& workspace, const std::string& command,
                         const std::filesystem::path& file, const Progress& progress) {
  checkCommand(command);
  const double original = *workspace.caches().scores.get(
      fingerprint(command), [&] { return runEvaluation(command, workspace.model().path, progress); });
  return {&kCommand, file == workspace.model().path ? original : runEvaluation(command, file, progress),
          original};
}

MetricValue evaluatePlan(const Workspace& workspace, const std::string& command, const Plan& plan,
                         const Progress& progress) {
  MetricValue figure = evaluateFile(workspace, command, workspace.model().path, progress);
  figure.value = *workspace.caches().scores.get(fingerprint(command, identityOf(plan)), [&] {
    const Mirror mirror(workspace.model().path);
    fs::remove(mirror.model());  // the link, which an export would follow
    StagedModel(workspace.quantizer().apply(plan, progress)->network(), mirror.model(), progress).commit();
    return runEvaluation(command, mirror.model(), progress);
  });
  return figure;
}

}  // namespace quantscope
