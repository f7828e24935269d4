#pragma once

#include <QComboBox>

namespace quantscope {

class Document;

// The targets by where a model runs, each with its sentence. The rare ones are listed on request.
class TargetBox : public QComboBox {
 public:
  explicit TargetBox(Document& document);

 private:
  void list();

  Document& document_;
  bool listsAll_ = false;
};

}  // namespace quantscope
