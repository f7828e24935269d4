#include "ui/views/model_views.h"

#include <QAction>

#include "ui/document/diagnoses.h"
#include "ui/graph/graph_view.h"
#include "ui/tree/tree_pane.h"
#include "ui/views/file_view.h"
#include "ui/views/map_view.h"
#include "ui/views/outlier_view.h"
#include "ui/views/plans_view.h"
#include "ui/views/try_view.h"
#include "ui/window/commands.h"

namespace quantscope {

ModelViews::ModelViews(Document& document, const Commands& commands, TreePane* tree) {
  setObjectName("modelViews");
  setDocumentMode(true);
  auto* graph = new GraphView(document);
  addTab(tree, "Layers");
  addTab(new MapView(document), "Map");
  addTab(new TryView(document), "Try it");
  addTab(new PlansView(document), "Plans");
  addTab(graph, "Graph");
  addTab(new OutlierView(document), "Channel peaks");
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
}

}  // namespace quantscope
