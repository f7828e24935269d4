#include "core/base/file_hash.h"

#include <fmt/format.h>

#include <QCryptographicHash>
#include <QFile>

#include "core/base/error.h"

namespace quantscope {

std::string sha256Of(const std::filesystem::path& path, const Progress& progress) {
  constexpr qint64 kChunk = 1 << 20;
  QFile file(QFile::decodeName(path.c_str()));
  if (!file.open(QIODevice::ReadOnly)) {
    throw InputError(fmt::format("Cannot read {}: {}.", path.string(), file.errorString().toStdString()));
  }
  QCryptographicHash hash(QCryptographicHash::Sha256);
  Stage stage(progress, "Hashing the model", file.size());
  for (QByteArray chunk = file.read(kChunk); !chunk.isEmpty(); chunk = file.read(kChunk)) {
    hash.addData(chunk);
    stage.advance(chunk.size());
  }
  return hash.result().toHex().toStdString();
}

}  // namespace quantscope
