#pragma once

#include <QWidget>
#include <vector>

class QCheckBox;
class QLineEdit;
class QMenu;
class QSettings;
class QToolButton;

namespace quantscope {

class Document;
class LayerModel;
class LayerView;

// The layer tree under its filter bar.
class TreePane : public QWidget {
 public:
  TreePane(Document& document, QMenu& layerMenu);

  void focusFilter();
  void saveState(QSettings& settings) const;
  void restoreState(const QSettings& settings);

 private:
  QLayout* makeFilterBar();
  void addViewActions(QMenu& layerMenu);
  void selectMatches();
  void describeRows();
  void reveal(const std::vector<size_t>& layers);

  Document& document_;
  LayerModel* model_;
  LayerView* view_;
  QLineEdit* filter_;
  QToolButton* selectMatches_;
  QCheckBox* grouped_;
  QCheckBox* kept_;
};

}  // namespace quantscope
