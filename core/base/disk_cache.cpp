#include "core/base/disk_cache.h"

#include <fmt/format.h>

#include <QDateTime>
#include <QDir>
#include <QStandardPaths>
#include <algorithm>
#include <vector>

#include "core/base/atomic_file.h"
#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/text.h"
#include "core/base/version.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

Fingerprint buildIdentity() {
  static const Fingerprint kIdentity = [] {
    const QFileInfo program(programFile());
    return fingerprint(kVersion, program.size(), program.lastModified().toMSecsSinceEpoch());
  }();
  return kIdentity;
}

std::string checksumOf(Fingerprint key, std::string_view bytes) {
  return fmt::format("{:016x}", fingerprint(key, bytes));
}

}  // namespace

DiskCache& DiskCache::shared() {
  static DiskCache cache;
  return cache;
}

fs::path DiskCache::usualFolder() {
  return QDir(QStandardPaths::writableLocation(QStandardPaths::GenericCacheLocation)).filesystemPath() /
         "quantscope/results";
}

void DiskCache::open(const fs::path& folder, int64_t mostBytes) {
  const std::scoped_lock lock(mutex_);
  folder_ = folder;
  mostBytes_ = mostBytes;
  bytes_.reset();
}

bool DiskCache::isOn() const {
  const std::scoped_lock lock(mutex_);
  return !folder_.empty();
}

fs::path DiskCache::fileFor(Fingerprint key) const {
  const std::scoped_lock lock(mutex_);
  return folder_ / fmt::format("{:016x}.result", mix(buildIdentity(), key));
}

std::optional<std::string> DiskCache::read(Fingerprint key) const {
  QFile file(fileFor(key));
  if (!isOn() || !file.open(QIODevice::ReadOnly)) return {};
  const std::string checksum = file.read(std::ssize(checksumOf(key, {}))).toStdString();
  std::string bytes = file.readAll().toStdString();
  if (checksum != checksumOf(key, bytes)) return {};
  file.setFileTime(QDateTime::currentDateTime(), QFile::FileModificationTime);
  return bytes;
}

void DiskCache::write(Fingerprint key, std::string_view bytes) const {
  if (!isOn()) return;
  const fs::path path = fileFor(key);
  // Some of it is made from the user's data.
  std::error_code ignored;
  if (fs::create_directories(path.parent_path(), ignored))
    fs::permissions(path.parent_path(), fs::perms::owner_all, ignored);
  try {
    AtomicFile file(path);
    file.write(checksumOf(key, bytes));
    file.write(bytes);
    file.commit();
    account(file.size());
  } catch (const Error&) {
    return;
  }
}

void DiskCache::account(int64_t bytes) const {
  const std::scoped_lock lock(mutex_);
  bytes_ = bytes_ && *bytes_ + bytes <= mostBytes_ ? *bytes_ + bytes : prune();
}

int64_t DiskCache::prune() const {
  std::vector<std::tuple<fs::file_time_type, int64_t, fs::path>> entries;
  int64_t bytes = 0;
  std::error_code unreadable;
  for (fs::directory_iterator entry(folder_, unreadable), end; !unreadable && entry != end;
       entry.increment(unreadable)) {
    std::error_code gone;
    const auto size = static_cast<int64_t>(entry->file_size(gone));
    if (gone || !matchesGlob("*.result*", entry->path().filename().string())) continue;
    entries.emplace_back(entry->last_write_time(gone), size, entry->path());
    bytes += size;
  }
  if (bytes <= mostBytes_) return bytes;
  // A tenth is freed, so that a full cache is not listed at every write.
  std::ranges::sort(entries);
  for (const auto& [used, size, path] : entries) {
    if (bytes <= mostBytes_ - mostBytes_ / 10) break;
    QFile::remove(path);
    bytes -= size;
  }
  return bytes;
}

}  // namespace quantscope
