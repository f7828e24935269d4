#pragma once

#include <QWidget>
#include <vector>

#include "ui/document/edits.h"

class QCheckBox;
class QComboBox;
class QVBoxLayout;

namespace quantscope {

// A control for every setting of a scheme. It shows one scheme or several, and changes one setting at a
// time, so that layers which differ keep their other settings.
class SchemeEditor : public QWidget {
 public:
  using Edit = std::function<void(const QString& value, const SchemeChange& change)>;

  SchemeEditor(Document& document, Edit edit);

  void showSchemes(const std::vector<Scheme>& schemes);  // at least one
  void addOption(QWidget* option);                       // among the rare settings, which are folded away

 private:
  struct Setting;
  static const std::vector<Setting>& settings();

  void choose(const Setting& setting, const QString& value);
  void askForValue(const Setting& setting);
  void showSetting(const Setting& setting, QComboBox& box, const std::vector<Scheme>& schemes);

  Document& document_;
  Edit edit_;
  std::vector<QComboBox*> boxes_;
  std::vector<Scheme> shown_;
  QCheckBox* reducedRange_;
  QVBoxLayout* options_;
};

}  // namespace quantscope
