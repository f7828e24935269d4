#pragma once

#include <QStackedWidget>

namespace quantscope {

class Document;

// The selection's settings, above the figures and plots of one layer. With nothing selected, the defaults.
class Inspector : public QStackedWidget {
 public:
  explicit Inspector(Document& document);
};

}  // namespace quantscope
