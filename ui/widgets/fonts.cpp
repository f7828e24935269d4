#include "ui/widgets/fonts.h"

#include <QDir>
#include <QFontDatabase>
#include <QGuiApplication>

#include "core/base/installation.h"

namespace quantscope {

void ensureFonts() {
  if (!QFontDatabase::families().empty()) return;
  for (const QFileInfo& file :
       QDir(installationFolder() / "share/quantscope/fonts").entryInfoList(QDir::Files))
    QFontDatabase::addApplicationFont(file.filePath());
  QGuiApplication::setFont(QFont("DejaVu Sans", 9));
}

}  // namespace quantscope
