#include "ui/document/recovery.h"

#include <QDir>
#include <QLockFile>
#include <QUuid>
#include <algorithm>

#include "core/base/atomic_file.h"
#include "core/plan/folder_plan.h"
#include "ui/widgets/plain_text.h"

// A copy is a plan file whose first line is a comment with the model's path. A lock file beside it
// shows that its session is alive.
namespace quantscope {
namespace {

constexpr int kDelayMs = 400;
constexpr std::string_view kComment = "// ";

bool isOrphan(const QString& file) {
  QLockFile lock(file + ".lock");
  lock.setStaleLockTime(0);  // stale only if its process is gone, however old it is
  return lock.tryLock(0);
}

std::filesystem::path modelOf(const QString& file) {
  QFile copy(file);
  if (!copy.open(QIODevice::ReadOnly)) return {};
  return QByteArray::fromPercentEncoding(copy.readLine().mid(kComment.size()).trimmed()).toStdString();
}

}  // namespace

// This session's file. Used on workers, in any order: the highest version wins.
class Recovery::Copy {
 public:
  explicit Copy(const QString& folder)
      : folder_(folder),
        file_(folder + "/" + QUuid::createUuid().toString(QUuid::WithoutBraces) + ".json"),
        lock_(file_ + ".lock") {}

  // No plan removes the file. Throws if it cannot be written.
  void write(uint64_t version, const std::filesystem::path& model, std::optional<FolderPlan> plan) {
    const std::scoped_lock lock(mutex_);
    if (version < version_) return;
    version_ = version;
    if (!plan) {
      QFile::remove(file_);
      return;
    }
    QDir().mkpath(folder_);
    if (!lock_.isLocked()) lock_.tryLock(0);
    Plan& portable = plan->common;
    for (std::filesystem::path* path :
         {&portable.data.samples, &portable.data.evaluation, &portable.data.labels}) {
      if (!path->empty()) *path = std::filesystem::absolute(*path);
    }
    const QByteArray name = QByteArray::fromStdString(std::filesystem::absolute(model).string());
    writeFileAtomically(toPath(file_), std::string(kComment) + name.toPercentEncoding("/").toStdString() +
                                           "\n" + folderPlanToJson(*plan));
  }

 private:
  std::mutex mutex_;
  QString folder_;
  QString file_;
  QLockFile lock_;
  uint64_t version_ = 0;
};

Recovery::Recovery(Document& document, const QString& folder)
    : document_(document), folder_(folder), copy_(std::make_shared<Copy>(folder)) {
  delay_.setSingleShot(true);
  delay_.setInterval(kDelayMs);
  connect(&delay_, &QTimer::timeout, this, &Recovery::store);
  connect(&document, &Document::modifiedChanged, this, [this] {
    if (!delay_.isActive()) delay_.start();
  });
}

Recovery::~Recovery() {
  document_.jobs().workers().run(
      [copy = copy_, version = ++version_] { copy->write(version, {}, std::nullopt); });
}

void Recovery::store() {
  std::optional<FolderPlan> plan;
  if (document_.isModified()) plan = document_.wholePlan();
  document_.jobs().workers().run(
      [copy = copy_, version = ++version_, model = document_.openedPath(), plan = std::move(plan)] {
        try {
          copy->write(version, model, plan);
        } catch (const std::exception& error) {
          qWarning("The unsaved plan could not be backed up: %s", error.what());
        }
      });
}

void Recovery::offer(const std::function<void(const std::function<void()>&)>& beforeRestoring) {
  const QFileInfoList files = QDir(folder_).entryInfoList({"*.json"}, QDir::Files, QDir::Time);
  const auto orphan =
      std::ranges::find_if(files, [](const QFileInfo& file) { return isOrphan(file.filePath()); });
  if (orphan == files.end()) return;
  const QString file = orphan->filePath();
  const std::filesystem::path model = modelOf(file);
  const auto discard = [this, file, beforeRestoring] {
    QFile::remove(file);
    if (!QFile::exists(file)) offer(beforeRestoring);
  };
  const auto restore = [this, file, model, discard] {
    document_.open({model, toPath(file), {}, true, [this, discard] {
                      store();  // this session's copy takes over
                      discard();
                    }});
  };
  document_.notify(
      {Notice::Topic::Recovery,
       Notice::Severity::Warning,
       "Quantscope ended with an unsaved plan for " + model.string() + ".",
       {{"Restore", [beforeRestoring, restore] { beforeRestoring(restore); }}, {"Discard", discard}}});
}

}  // namespace quantscope
