#pragma once

#include <QTimer>

#include "ui/document/document.h"

namespace quantscope {

// Keeps a copy of an unsaved plan on disk, and offers those that crashed sessions left behind.
class Recovery : public QObject {
 public:
  // Destroy it before the document. That counts as a clean end, and removes this session's copy.
  Recovery(Document& document, const QString& folder);
  ~Recovery() override;

  // Looks for the newest copy whose session has died. `beforeRestoring` may ask about the open plan,
  // and then calls the function that it is given.
  void offer(const std::function<void(const std::function<void()>&)>& beforeRestoring);

 private:
  class Copy;

  void store();

  Document& document_;
  QString folder_;
  std::shared_ptr<Copy> copy_;
  uint64_t version_ = 0;
  QTimer delay_;
};

}  // namespace quantscope
