#include "ui/window/model_box.h"

#include <QComboBox>
#include <QToolBar>

#include "ui/document/document.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {

void addModelBox(QToolBar& bar, Document& document) {
  auto* box = new QComboBox;
  box->setAccessibleName("Model");
  box->setToolTip("The models of the open folder. They share the samples, the target and the plan file.");
  box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  QAction* place = bar.addWidget(box);
  place->setVisible(false);
  const auto update = [box, place, &document] {
    box->clear();
    if (const auto& folder = document.folder()) {
      for (const std::filesystem::path& name : folder->models) {
        box->addItem(shown(name.string()));
        if (folder->root / name == document.model().path) box->setCurrentIndex(box->count() - 1);
      }
    }
    place->setVisible(box->count() > 1);
  };
  // Also where the move has failed or was cancelled.
  QObject::connect(&document.jobs(), &Jobs::ended, box, [update](JobKind kind) {
    if (kind == JobKind::Open) update();
  });
  QObject::connect(&document, &Document::modelChanged, box, update);
  QObject::connect(box, &QComboBox::activated, &document,
                   [&document](int row) { document.moveTo(document.folder()->models.at(row)); });
}

}  // namespace quantscope
