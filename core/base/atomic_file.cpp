#include "core/base/atomic_file.h"

#include <fmt/format.h>

#include <QFile>
#include <QFileInfo>
#include <QSaveFile>
#include <cerrno>
#include <system_error>

#include "core/base/error.h"

namespace quantscope {

AtomicFile::AtomicFile(const std::filesystem::path& path)
    : file_(std::make_unique<QSaveFile>(QFile::decodeName(path.c_str()))) {
  if (!file_->open(QIODevice::WriteOnly)) {
    throw InputError(fmt::format("Cannot write {}: {}.", path.string(), file_->errorString().toStdString()));
  }
}

AtomicFile::~AtomicFile() = default;

void AtomicFile::write(std::string_view bytes) {
  if (!bytes.empty() && file_->write(bytes.data(), bytes.size()) != std::ssize(bytes)) fail();
  size_ += std::ssize(bytes);
}

void AtomicFile::commit() {
  // Qt 6.4's commit() overlooks a failure to write its own buffer.
  if (!file_->flush() || !file_->commit()) fail();
}

void AtomicFile::fail() const {
  // After a partial write, Qt 6.4 knows only an "Unknown error".
  const std::string cause = std::generic_category().message(errno);
  throw Error(fmt::format("Writing {} failed: {}. Any earlier file of that name is unchanged.",
                          QFileInfo(*file_).fileName().toStdString(), cause));
}

void writeFileAtomically(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace quantscope
