#pragma once

#include <QDragEnterEvent>
#include <QDropEvent>

#include "core/project/try_out.h"
#include "ui/document/measurements.h"
#include "ui/widgets/pane.h"

class QLabel;
class QLineEdit;
class QPushButton;

namespace quantscope {

class AnswerPanel;
class BrokenList;
class ElidedLabel;

// Both models' answers side by side: to typed text, a dropped file, or a sample that broke. They follow the
// plan.
class TryView : public Pane {
 public:
  explicit TryView(Document& document);

 protected:
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  void refresh() override;
  void setShown(bool shown) override;
  void showFields();
  void tryText();
  void askForFile();
  void take(const TryInput& input);
  void run();

  Document& document_;
  QLineEdit* text_;
  QLineEdit* second_;
  QPushButton* run_;
  QLabel* invitation_;
  ElidedLabel* subject_;
  QLabel* summary_;
  AnswerPanel* expected_;
  AnswerPanel* actual_;
  BrokenList* broken_;
  std::optional<TryInput> input_;
  Measured<Answers> answers_;  // it has no plan while it is partial
  std::string problem_;
};

}  // namespace quantscope
