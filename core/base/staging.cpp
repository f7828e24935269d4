#include "core/base/staging.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <QDir>
#include <QLockFile>
#include <QTemporaryDir>
#include <cstdio>

#include "core/base/error.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPrefix = ".quantscope-staging-";

QString lockOf(const QString& folder) {
  return folder + "/.lock";
}

void removeAbandoned(const QDir& beside) {
  for (const QFileInfo& folder :
       beside.entryInfoList({QString(kPrefix) + "*"}, QDir::Dirs | QDir::Hidden | QDir::NoSymLinks)) {
    QLockFile lock(lockOf(folder.filePath()));
    lock.setStaleLockTime(0);  // stale only if its process is gone, however old it is
    if (QFile::exists(lock.fileName()) && lock.tryLock(0)) QDir(folder.filePath()).removeRecursively();
  }
}

void inheritPermissions(const fs::path& file, const fs::path& earlier) {
  std::error_code missing;
  const fs::file_status status = fs::status(earlier, missing);
  if (!missing && status.type() == fs::status(file, missing).type())
    fs::permissions(file, status.permissions(), missing);
}

}  // namespace

struct Staging::Folder {
  explicit Folder(const QDir& beside)
      : folder(beside.filePath(QString(kPrefix) + "XXXXXX")), lock(lockOf(folder.path())) {}

  QTemporaryDir folder;
  QLockFile lock;
};

Staging::Staging(const fs::path& destination)
    : destination_(destination), replaced_(fs::weakly_canonical(fs::absolute(destination))) {
  const QDir beside(replaced_.parent_path());
  removeAbandoned(beside);
  folder_ = std::make_unique<Folder>(beside);
  if (!folder_->folder.isValid())
    throw InputError(fmt::format("Cannot write {}: {}.", destination.string(),
                                 folder_->folder.errorString().toStdString()));
  folder_->lock.tryLock(0);
  path_ = QDir(folder_->folder.path()).filesystemPath() / destination.filename();
}

Staging::~Staging() = default;

std::vector<fs::path> Staging::commit(const std::vector<fs::path>& companions) {
  std::vector<fs::path> placed{destination_};
  const auto fail = [&](const fs::path& place, const std::string& cause) {
    for (size_t i = 1; i < placed.size(); ++i) QFile::remove(placed[i]);
    throw Error(fmt::format("Writing {} failed: {}. Any earlier file of that name is unchanged.",
                            place.string(), cause));
  };
  for (const fs::path& companion : companions) {
    const fs::path place = destination_.parent_path() / companion.filename();
    if (QFile file(companion); !file.rename(place)) fail(place, file.errorString().toStdString());
    placed.push_back(place);
  }
  inheritPermissions(path_, replaced_);
  std::error_code problem;
  fs::rename(path_, replaced_, problem);
  if (problem) fail(destination_, problem.message());
  return placed;
}

void Staging::commitFolder() {
  const fs::path& staged = path_;
  const fs::path place = fs::weakly_canonical(fs::absolute(destination_));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staged))
    inheritPermissions(entry, place / entry.path().lexically_relative(staged));
  inheritPermissions(staged, place);
  const auto move = [](const fs::path& from, const fs::path& to, unsigned how = 0) {
    return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), how) == 0;
  };
  if (move(staged, place) || move(staged, place, RENAME_EXCHANGE)) return;
  // Network file systems cannot exchange.
  const fs::path aside = staged.string() + ".earlier";
  if (errno == EINVAL && move(place, aside) && move(staged, place)) return;
  const std::string cause = std::generic_category().message(errno);
  move(aside, place);
  throw Error(fmt::format("Writing {} failed: {}. Any earlier folder of that name is unchanged.",
                          destination_.string(), cause));
}

}  // namespace quantscope
