#include "ui/dialogs/tune_dialog.h"

#include <QButtonGroup>
#include <QDialogButtonBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QRadioButton>
#include <cmath>

#include "core/base/text.h"
#include "core/base/units.h"
#include "ui/document/studies.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

using Kind = TuneGoal::Kind;

QString explanation(const Document& document) {
  const Samples& samples = *document.workspace()->data().calibration;
  std::string text = "The search chooses each layer's format, scales and rounding for the " +
                     document.plan().target + " target, on ";
  text += samples.synthetic ? "synthetic inputs. Real samples give a far more trustworthy plan."
                            : counted(samples.count(), "sample") + " from " + samples.origin + ".";
  if (const size_t pinned = document.plan().pinned.size(); pinned > 0)
    text += " It leaves " + counted(pinned, "pinned layer") + " alone.";
  return shown(text + " You can cancel it at any time and keep the best plan so far.");
}

}  // namespace

TuneDialog::TuneDialog(Document& document, QWidget* parent)
    : QDialog(parent), document_(document), kinds_(new QButtonGroup(this)), problem_(paragraph()) {
  setAttribute(Qt::WA_DeleteOnClose);
  setWindowTitle("Tune");
  const auto& estimate = document.measurements().estimate().value;
  const int64_t budget = estimate ? estimate->fileBytes * 3 / 4 : document.model().fileBytes / 5;
  auto* grid = new QGridLayout;
  addGoal(*grid, Kind::MaxSize, "The least error in a &file of at most", shown(formatBytes(budget)),
          "kB, MB or GB");
  addGoal(*grid, Kind::MinSqnr, "The smallest file whose &output keeps", "30", "dB SQNR");
  addGoal(*grid, Kind::MaxWeightError, "The fewest bits with a &weight error within", "0.01",
          "RMSE, each layer");
  kinds_->button(0)->setChecked(true);
  limits_.front()->selectAll();
  QLabel* note = paragraph(explanation(document));
  note->setForegroundRole(QPalette::PlaceholderText);
  problem_->hide();
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
  buttons->button(QDialogButtonBox::Ok)->setText("Tune");
  connect(buttons, &QDialogButtonBox::accepted, this, &TuneDialog::accept);
  connect(buttons, &QDialogButtonBox::rejected, this, &TuneDialog::reject);
  auto* box = new QVBoxLayout(this);
  box->setSpacing(12);
  box->addLayout(grid);
  for (QWidget* widget : std::initializer_list<QWidget*>{note, problem_, buttons}) box->addWidget(widget);
  limits_.front()->setFocus();
}

void TuneDialog::addGoal(QGridLayout& grid, Kind kind, const QString& label, const QString& value,
                         const QString& unit) {
  const auto row = static_cast<int>(kind);
  auto* choice = new QRadioButton(label);
  QLineEdit* limit = limits_.emplace_back(new QLineEdit(value));
  limit->setAlignment(Qt::AlignRight);
  limit->setAccessibleName(unit);
  kinds_->addButton(choice, row);
  connect(limit, &QLineEdit::textEdited, choice, [choice] { choice->setChecked(true); });
  grid.addWidget(choice, row, 0);
  grid.addWidget(limit, row, 1);
  grid.addWidget(faintLabel(unit), row, 2);
}

TuneGoal TuneDialog::goal() const {
  const auto kind = static_cast<Kind>(kinds_->checkedId());
  QString text = limits_[kinds_->checkedId()]->text();
  if (kind == Kind::MaxSize) return {kind, static_cast<double>(parseBytes(text.toStdString()))};
  bool isNumber = false;
  const double limit = text.remove("dB", Qt::CaseInsensitive).toDouble(&isNumber);
  if (!isNumber || !std::isfinite(limit) || limit <= 0)
    throw InputError("\"" + text.toStdString() +
                     "\" is not a positive number. Write for example 30 or 0.01.");
  return {kind, limit};
}

void TuneDialog::accept() {
  try {
    document_.studies().tune(goal());
    QDialog::accept();
  } catch (const InputError& error) {
    problem_->setText("✗ " + shown(error.what()));
    problem_->show();
  }
}

}  // namespace quantscope
