#pragma once

#include <QDir>
#include <QTemporaryDir>
#include <filesystem>

#include "core/base/error.h"

namespace quantscope {

// It is removed with all that it holds. Throws Error if it cannot be made.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (folder_.isValid()) return;
    throw Error("No folder can be made in " + QDir::tempPath().toStdString() + ": " +
                folder_.errorString().toStdString() + ". Set TMPDIR to another.");
  }

  std::filesystem::path path() const { return QDir(folder_.path()).filesystemPath(); }

 private:
  QTemporaryDir folder_{QDir::tempPath() + "/quantscope-XXXXXX"};
};

}  // namespace quantscope
