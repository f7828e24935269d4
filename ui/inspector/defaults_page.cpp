#include "ui/inspector/defaults_page.h"

#include <QCheckBox>
#include <QComboBox>
#include <QHBoxLayout>
#include <QLabel>
#include <QPushButton>
#include <QSignalBlocker>
#include <QSpinBox>
#include <QVBoxLayout>

#include "core/backend/backend.h"
#include "core/base/text.h"
#include "ui/document/document.h"
#include "ui/inspector/facts_pane.h"
#include "ui/inspector/judging_form.h"
#include "ui/inspector/scheme_editor.h"
#include "ui/inspector/width_buttons.h"
#include "ui/widgets/fold.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr int kMostElements = std::numeric_limits<int>::max();
constexpr size_t kMostNodesNamed = 100;

QString describeNodes(const Plan& plan) {
  std::vector<std::string> entries;
  entries.reserve(plan.nodes.size() + plan.nodePrecisions.size());
  for (const auto& [name, activations] : plan.nodes)
    entries.push_back(name + " (" + nameOf(activations) + ")");
  for (const auto& [name, precision] : plan.nodePrecisions)
    entries.push_back(name + " (" + nameOf(precision) + ")");
  return "Nodes with settings of their own: " + shown(listed(entries, kMostNodesNamed));
}

QLayout* besideButton(QLabel* label, QPushButton* button) {
  auto* row = new QHBoxLayout;
  row->addWidget(label, 1);
  row->addWidget(button, 0, Qt::AlignTop);
  return row;
}

}  // namespace

DefaultsPage::DefaultsPage(Document& document)
    : document_(document),
      widths_(new WidthButtons([this](const Width& width) {
        editDefaults(document_, shown(counted(width.bits, "bit")), [&](Scheme& scheme) {
          changeWidth(scheme, width, findTarget(document_.plan().target).defaults);
        });
        invalidate();
      })),
      editor_(new SchemeEditor(document,
                               [&document](const QString& value, const SchemeChange& change) {
                                 editDefaults(document, value, change);
                               })),
      precision_(new QComboBox),
      minElements_(new QSpinBox),
      plainDequantize_(new QCheckBox("Plain DequantizeLinear for every weight")),
      limits_(paragraph()),
      own_(paragraph()),
      reset_(new QPushButton("Reset layers")),
      nodes_(paragraph()),
      resetNodes_(new QPushButton("Reset nodes")) {
  QLabel* title = plainLabel("Defaults");
  title->setFont(scaledFont(font(), 1.15, true));
  editor_->setObjectName("defaults");
  addRareSettings();
  precision_->setAccessibleName("Precision");
  precision_->addItems({"float32", "float16"});  // in the order of Precision
  precision_->setToolTip(asTooltip(
      "Float16 is for GPUs. The few nodes that would overflow stay in float32, and the Graph shows them."));
  connect(precision_, &QComboBox::activated, this,
          [this](int index) { setPrecision(document_, static_cast<Precision>(index)); });
  auto* precision = new QHBoxLayout;
  precision->addWidget(faintLabel("The model computes in"));
  precision->addWidget(precision_, 1);

  limits_->setForegroundRole(QPalette::PlaceholderText);
  nodes_->setObjectName("nodes");
  reset_->setToolTip("Lets every layer that is not pinned follow the defaults.");
  connect(reset_, &QPushButton::clicked, this, [this] {
    Plan plan = document_.plan();
    std::erase_if(plan.layers, [&](const auto& entry) { return !plan.pinned.contains(entry.first); });
    document_.edit("Reset the layers", std::move(plan));
  });
  resetNodes_->setToolTip("Lets these operators follow their neighbours.");
  connect(resetNodes_, &QPushButton::clicked, this, [this] {
    Plan plan = document_.plan();
    plan.nodes.clear();
    plan.nodePrecisions.clear();
    document_.edit("Reset the nodes", std::move(plan));
  });

  auto* box = new QVBoxLayout(this);
  box->setContentsMargins(10, 8, 10, 8);
  box->addWidget(title);
  box->addWidget(faintLabel("For every layer. Select one to set it apart."));
  box->addLayout(precision);
  box->addWidget(widths_);
  box->addWidget(editor_);
  box->addLayout(besideButton(own_, reset_));
  box->addLayout(besideButton(nodes_, resetNodes_));
  box->addWidget(limits_);
  box->addWidget(folded("How the model is judged", new JudgingForm(document)));
  box->addWidget(folded("About the model", new FactsPane(document)));
  box->addStretch();
  follow(document, &Document::planChanged);
}

void DefaultsPage::addRareSettings() {
  minElements_->setRange(0, kMostElements);
  minElements_->setKeyboardTracking(false);
  minElements_->setPrefix("Leave layers under ");
  minElements_->setSuffix(" values in float");
  minElements_->setToolTip("A smaller layer stays float, unless you set its format yourself.");
  connect(minElements_, &QSpinBox::valueChanged, this, [this](int count) {
    Plan plan = document_.plan();
    plan.minElements = count;
    document_.edit(QString("Leave layers under %1 values in float").arg(count), std::move(plan));
  });
  plainDequantize_->setToolTip(
      asTooltip("For tools that look for that operator. In ONNX Runtime such a file can be slower than the "
                "float one, or less exact than its preview."));
  connect(plainDequantize_, &QCheckBox::clicked, this, [this](bool plain) {
    Plan plan = document_.plan();
    plan.plainDequantize = plain;
    document_.edit(plain ? "Use plain DequantizeLinear" : "Choose each weight's form", std::move(plan));
  });
  editor_->addOption(plainDequantize_);
  editor_->addOption(minElements_);
}

void DefaultsPage::refresh() {
  const Plan& plan = document_.plan();
  widths_->showSchemes({plan.defaults});
  editor_->showSchemes({plan.defaults});
  precision_->setCurrentIndex(static_cast<int>(plan.precision));
  const QSignalBlocker quiet(minElements_);
  minElements_->setValue(static_cast<int>(std::min<int64_t>(plan.minElements, kMostElements)));
  plainDequantize_->setChecked(plan.plainDequantize);
  limits_->setText(shown(backendOf(findTarget(plan.target)).limits.reason));
  limits_->setVisible(!limits_->text().isEmpty());
  own_->setText("Layers with settings of their own: " + QString::number(plan.layers.size()));
  nodes_->setText(describeNodes(plan));
  for (QWidget* part : std::initializer_list<QWidget*>{own_, reset_}) part->setVisible(!plan.layers.empty());
  for (QWidget* part : std::initializer_list<QWidget*>{nodes_, resetNodes_})
    part->setVisible(!plan.nodes.empty() || !plan.nodePrecisions.empty());
}

}  // namespace quantscope
