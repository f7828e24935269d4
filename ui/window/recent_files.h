#pragma once

#include <QObject>
#include <QStringList>

namespace quantscope {

class Document;

// The models that were opened last, newest first.
class RecentFiles : public QObject {
 public:
  RecentFiles(Document& document, const QString& settingsFile);

  const QStringList& paths() const { return paths_; }

 private:
  QStringList paths_;
};

}  // namespace quantscope
