#include "ui/views/file_view.h"

#include <QPushButton>

#include "core/base/text.h"
#include "core/report/diagnosis_tables.h"
#include "ui/document/diagnoses.h"
#include "ui/document/focus.h"
#include "ui/widgets/figure_table_view.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/window/file_commands.h"

namespace quantscope {

FileView::FileView(Document& document, FileCommands& files)
    : document_(document), summary_(paragraph()), button_(new QPushButton), table_(new FigureTableView) {
  summary_->setObjectName("fileSummary");
  table_->setObjectName("quantizedLayers");
  addUnderBar(this, {summary_, button_}, summary_, table_);
  Diagnoses& diagnoses = document.diagnoses();
  connect(button_, &QPushButton::clicked, this,
          [&] { diagnoses.compared() ? diagnoses.backToPlan() : files.askForFloatModel(); });
  connect(table_, &QTreeView::clicked, this, [&](const QModelIndex& index) {
    const ComparedFile* file = diagnoses.compared();
    if (!file || index.row() >= std::ssize(file->layers)) return;
    const auto found = std::ranges::find(file->ofFloatLayer, &file->layers[index.row()]);
    if (found != file->ofFloatLayer.end())
      document.focus().reveal({static_cast<size_t>(found - file->ofFloatLayer.begin())});
  });
  follow(diagnoses, &Diagnoses::fileChanged, &Diagnoses::pathChanged);
}

void FileView::setShown(bool shown) {
  document_.diagnoses().want(JobKind::Path, this, shown && document_.diagnoses().compared());
}

void FileView::refresh() {
  const Diagnoses& diagnoses = document_.diagnoses();
  const ComparedFile* file = diagnoses.compared();
  setShown(true);
  button_->setText(file ? "Back to the plan" : "Open its float model…");
  if (!file) {
    summary_->setText(
        shown("This file holds " + counted(std::ssize(diagnoses.ownQuantizedLayers()), "quantized layer") +
              ". Beside the float model that it was made from, the views show where it went wrong."));
    table_->setTable(quantizedLayerTable(diagnoses.ownQuantizedLayers()));
    return;
  }
  summary_->setText(shown(file->model->path.filename().string() + ". " + describe(file->verdict).front() +
                          ". " + describe(file->verdict.quality()->headline()) + "."));
  table_->setTable(quantizedLayerTable(file->layers, &document_.model(), diagnoses.path().value.get()));
}

}  // namespace quantscope
