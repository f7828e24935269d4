#pragma once

#include <QWidget>
#include <map>

#include "ui/document/notice.h"

namespace quantscope {

class Document;

// The document's notices, a line for each topic. Their text can be selected and copied.
class NoticeList : public QWidget {
 public:
  explicit NoticeList(Document& document);

 private:
  void add(const Notice& notice);
  void remove(Notice::Topic topic);

  std::map<Notice::Topic, QWidget*> lines_;
};

}  // namespace quantscope
