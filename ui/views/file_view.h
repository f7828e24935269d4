#pragma once

#include "ui/widgets/pane.h"

class QLabel;
class QPushButton;

namespace quantscope {

class Document;
class FigureTableView;
class FileCommands;

// The layers of a file that is quantized already: the open one, or the one that it is compared with.
class FileView : public Pane {
 public:
  FileView(Document& document, FileCommands& files);

 private:
  void refresh() override;
  void setShown(bool shown) override;

  Document& document_;
  QLabel* summary_;
  QPushButton* button_;
  FigureTableView* table_;
};

}  // namespace quantscope
