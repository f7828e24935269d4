#pragma once

#include <QWidget>

#include "ui/document/edits.h"

class QToolButton;

namespace quantscope {

// A button for each width. The chosen one has that width's colour.
class WidthButtons : public QWidget {
 public:
  explicit WidthButtons(const std::function<void(const Width&)>& choose);

  void showSchemes(const std::vector<Scheme>& schemes);

 private:
  std::vector<QToolButton*> buttons_;
};

}  // namespace quantscope
