#include "ui/views/plans_view.h"

#include <fmt/format.h>

#include <QBoxLayout>
#include <QComboBox>
#include <QInputDialog>
#include <QPointer>
#include <QPushButton>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/plan/edits.h"
#include "core/report/diagnosis_tables.h"
#include "ui/document/focus.h"
#include "ui/document/measurements.h"
#include "ui/widgets/figure_table_view.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

enum Choice { kPresent, kDefaults, kFirstKept };

std::string describeTotals(const Workspace& workspace, const Plan& plan, const Estimate& estimate,
                           const Progress& progress) {
  std::string text =
      fmt::format("{}, {:.2f} bits a weight", formatBytes(estimate.fileBytes), estimate.bitsPerWeight);
  const Quality quality = previewPlan(workspace, plan, progress).quality;
  if (quality.figures.empty()) return text;
  for (const MetricValue& figure : {quality.headline(), quality.steady}) {
    text += fmt::format(", {} {}", inSentence(*figure.metric), formatValue(*figure.metric, figure.value));
    if (figure.metric == quality.steady.metric) break;
  }
  return text;
}

}  // namespace

PlansView::PlansView(Document& document)
    : document_(document),
      first_(new QComboBox),
      second_(new QComboBox),
      apply_(new QPushButton("Apply B")),
      remove_(new QPushButton("Remove B")),
      totals_(paragraph()),
      table_(new FigureTableView) {
  auto* keep = new QPushButton("Keep this plan…");
  keep->setToolTip("Keeps the present plan under a name. It is saved with the plan file.");
  first_->setAccessibleName("Plan A");
  second_->setAccessibleName("Plan B");
  totals_->setObjectName("planTotals");
  totals_->setContentsMargins(8, 2, 8, 6);
  table_->setObjectName("planDifference");
  auto* content = new QWidget;
  auto* column = new QVBoxLayout(content);
  column->setContentsMargins({});
  column->addWidget(totals_);
  column->addWidget(table_, 1);
  auto* gap = new QWidget;
  addUnderBar(this, {keep, gap, faintLabel("A"), first_, faintLabel("B"), second_, apply_, remove_}, gap,
              content);
  for (QComboBox* box : {first_, second_}) {
    box->setMinimumContentsLength(14);
    box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    follow(*box, &QComboBox::activated);
  }
  connect(keep, &QPushButton::clicked, this, &PlansView::askToKeep);
  connect(apply_, &QPushButton::clicked, this,
          [this] { document_.edit("Apply " + second_->currentText(), planIn(*second_)); });
  connect(remove_, &QPushButton::clicked, this,
          [this] { document_.removeKeptPlan(second_->currentData().toByteArray().toStdString()); });
  connect(table_, &QTreeView::clicked, this,
          [this](const QModelIndex& index) { document_.focus().reveal({layers_.at(index.row())}); });
  connect(&document, &Document::modelChanged, this, [this] { table_->setTable({}); });
  follow(document, &Document::planChanged);
  document.jobs().provide(JobKind::Difference, [view = QPointer(this)] {
    if (view && view->isVisible()) view->compare();
  });
}

void PlansView::setShown(bool shown) {
  if (shown) invalidate();
}

void PlansView::askToKeep() {
  auto* dialog = new QInputDialog(this);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setWindowTitle("Keep the Plan");
  dialog->setLabelText("Name. An earlier plan of the same name is replaced.");
  dialog->setTextValue(QString("Plan %1").arg(document_.plan().kept.size() + 1));
  connect(dialog, &QInputDialog::textValueSelected, this, [this](const QString& name) {
    if (name.trimmed().isEmpty()) return;
    document_.keepPlan(name.trimmed().toStdString());
    second_->clear();  // so that it moves to the latest
    invalidate();
  });
  dialog->open();
}

void PlansView::offerPlans(QComboBox& box, int usual) {
  const int index = box.currentIndex();
  const QVariant name = box.currentData();
  box.clear();
  box.addItems({"This plan", "The target's defaults"});
  for (const KeptPlan& kept : document_.plan().kept)
    box.addItem(shown(kept.name), QByteArray::fromStdString(kept.name));
  const int same = name.isValid() ? box.findData(name) : index;
  box.setCurrentIndex(same < 0 ? usual : same);
}

Plan PlansView::planIn(const QComboBox& box) const {
  const Plan& present = document_.plan();
  const std::string name = box.currentData().toByteArray().toStdString();
  if (box.currentIndex() >= kFirstKept && std::ranges::count(present.kept, name, &KeptPlan::name) > 0)
    return withoutMissingEntries(recallKept(present, name), document_.model());
  if (box.currentIndex() != kDefaults) return present;
  Plan plan = planForTarget(present.target);
  plan.data = present.data;
  plan.judging = present.judging;
  return plan;
}

void PlansView::refresh() {
  offerPlans(*first_, kPresent);
  offerPlans(*second_, kDefaults + static_cast<int>(document_.plan().kept.size()));
  apply_->setEnabled(second_->currentIndex() != kPresent);
  remove_->setEnabled(second_->currentIndex() >= kFirstKept);
  setStale(totals_, true);
  document_.jobs().drop(JobKind::Difference);
  document_.jobs().offerTurn(JobKind::Difference);
}

void PlansView::compare() {
  document_.jobs().start(
      JobKind::Difference, "Comparing plans",
      [view = QPointer(this), workspace = document_.workspace(), a = planIn(*first_),
       b = planIn(*second_)](const Job& job) {
        const Estimate first = estimatePlan(*workspace, a, job.progress);
        const Estimate second = estimatePlan(*workspace, b, job.progress);
        std::vector<size_t> layers = differingLayers(first, second);
        const std::string totals = fmt::format(
            "A: {}\nB: {}\nThey differ in {}.", describeTotals(*workspace, a, first, job.progress),
            describeTotals(*workspace, b, second, job.progress), counted(std::ssize(layers), "layer"));
        job.post(
            [view, totals, layers, table = planDifferenceTable(workspace->model(), first, second)]() mutable {
              if (!view) return;
              view->layers_ = std::move(layers);
              view->table_->setTable(std::move(table));
              view->totals_->setText(shownLines(totals));
              setStale(view->totals_, false);
            });
      });
}

}  // namespace quantscope
