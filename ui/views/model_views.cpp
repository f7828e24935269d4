#include "ui/views/model_views.h"

#include <QAction>

#include "ui/document/diagnoses.h"
#include "ui/document/exports.h"
#include "ui/graph/graph_view.h"
#include "ui/tree/tree_pane.h"
#include "ui/views/file_view.h"
#include "ui/views/outlier_view.h"
#include "ui/views/plans_view.h"
#include "ui/views/samples_view.h"
#include "ui/widgets/labels.h"
#include "ui/window/commands.h"

namespace quantscope {
namespace {

QString nextStep(Document& document) {
  if (!document.isOpen() || document.exports().isLastCurrent()) return {};
  if (document.workspace()->data().evaluation->synthetic) return "Next: give it real samples (Ctrl+D)";
  if (const auto& advice = document.measurements().advice().value; advice && !advice->empty())
    return "Next: read the Advice below";
  return document.undoStack().canUndo() ? "Next: change more layers, or Export"
                                        : "Next: select a layer and press 4, or Tune";
}

}  // namespace

ModelViews::ModelViews(Document& document, const Commands& commands, TreePane* tree) {
  setObjectName("modelViews");
  setDocumentMode(true);
  auto* graph = new GraphView(document);
  addTab(tree, "Layers");
  addTab(graph, "Graph");
  addTab(new OutlierView(document), "Outliers");
  addTab(new SamplesView(document), "Samples");
  addTab(new PlansView(document), "Plans");
  const int file = addTab(new FileView(document, commands.files()), "Quantized file");
  setTabVisible(file, false);
  for (int tab = 0; tab < count(); ++tab) {
    setTabToolTip(tab, QString("Ctrl+%1").arg(tab + 1));
    addAction(tabText(tab), Qt::CTRL | static_cast<Qt::Key>(Qt::Key_1 + tab), this, [this, tab] {
      if (isTabVisible(tab)) setCurrentIndex(tab);
    });
  }
  connect(commands.find(), &QAction::triggered, this, [this, graph, tree] {
    if (currentWidget() == graph) {
      graph->focusSearch();
      return;
    }
    setCurrentWidget(tree);
    tree->focusFilter();
  });
  connect(&document.diagnoses(), &Diagnoses::fileChanged, this,
          [this, file, &diagnoses = document.diagnoses()] {
            const bool hasFile = diagnoses.compared() || !diagnoses.ownQuantizedLayers().empty();
            if (currentIndex() == file) setCurrentIndex(0);
            setTabVisible(file, hasFile);
            if (hasFile) setCurrentIndex(file);
          });

  QLabel* hint = faintLabel();
  hint->setObjectName("nextStep");
  hint->setContentsMargins(0, 0, 10, 5);
  setCornerWidget(hint);
  const auto advise = [hint, &document] { hint->setText(nextStep(document)); };
  connect(&document, &Document::planChanged, this, advise);
  connect(&document.measurements(), &Measurements::adviceChanged, this, advise);
  connect(&document.exports(), &Exports::modelWritten, this, advise);
}

}  // namespace quantscope
