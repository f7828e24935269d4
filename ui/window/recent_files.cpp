#include "ui/window/recent_files.h"

#include <QFileInfo>
#include <QSettings>

#include "ui/document/document.h"
#include "ui/widgets/plain_text.h"
#include "ui/window/file_commands.h"

namespace quantscope {
namespace {

constexpr int kMostPaths = 8;
constexpr const char* kKey = "recent";

}  // namespace

RecentFiles::RecentFiles(Document& document, const QString& settingsFile)
    : paths_(QSettings(settingsFile, QSettings::IniFormat).value(kKey).toStringList()) {
  connect(&document, &Document::modelChanged, this, [this, &document, settingsFile] {
    if (document.model().path == bundledSample().model) return;  // it has its own entry
    const QString path = QFileInfo(fromPath(document.openedPath())).absoluteFilePath();
    paths_.removeAll(path);
    paths_.prepend(path);
    paths_ = paths_.mid(0, kMostPaths);
    // Writing settings waits for the disk.
    document.jobs().workers().run([settingsFile, paths = paths_] {
      QSettings(settingsFile, QSettings::IniFormat).setValue(kKey, paths);
    });
  });
}

}  // namespace quantscope
