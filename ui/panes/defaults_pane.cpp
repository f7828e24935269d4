#include "ui/panes/defaults_pane.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QPushButton>
#include <QSpinBox>
#include <algorithm>
#include <limits>

#include "core/backend/backend.h"
#include "core/base/text.h"
#include "core/plan/target.h"
#include "ui/document/document.h"
#include "ui/inspector/scheme_editor.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr int kMostElements = std::numeric_limits<int>::max();
constexpr size_t kMostNodesNamed = 100;

QString describeNodes(const Plan& plan) {
  std::vector<std::string> entries;
  entries.reserve(plan.nodes.size());
  for (const auto& [name, activations] : plan.nodes)
    entries.push_back(name + " (" + nameOf(activations) + ")");
  return "Nodes with activations of their own: " + shown(listed(entries, kMostNodesNamed));
}

}  // namespace

DefaultsPane::DefaultsPane(Document& document)
    : document_(document),
      editor_(new SchemeEditor(document,
                               [&document](const QString& value, const SchemeChange& change) {
                                 editDefaults(document, value, change);
                               })),
      minElements_(new QSpinBox),
      plainDequantize_(new QCheckBox("Plain DequantizeLinear for every weight")),
      target_(paragraph()),
      nodes_(paragraph()),
      resetNodes_(new QPushButton("Reset nodes")) {
  editor_->setObjectName("defaults");
  minElements_->setRange(0, kMostElements);
  minElements_->setKeyboardTracking(false);
  minElements_->setSuffix(" values");
  minElements_->setToolTip("A smaller layer stays float, unless you set its format yourself.");
  connect(minElements_, &QSpinBox::valueChanged, this, [this](int count) {
    Plan plan = document_.plan();
    plan.minElements = count;
    document_.edit(QString("Keep layers under %1 values in float").arg(count), std::move(plan));
  });
  plainDequantize_->setToolTip(
      "For tools that look for that operator. In ONNX Runtime such a file can be slower than the float one, "
      "or "
      "less exact than its preview.");
  connect(plainDequantize_, &QCheckBox::clicked, this, [this](bool plain) {
    Plan plan = document_.plan();
    plan.plainDequantize = plain;
    document_.edit(plain ? "Use plain DequantizeLinear" : "Choose each weight's form", std::move(plan));
  });
  target_->setObjectName("target");
  nodes_->setObjectName("nodes");
  nodes_->setToolTip("Operators without weights, as named under \"nodes\" in the plan file.");
  resetNodes_->setToolTip("Lets these operators follow their neighbours.");
  connect(resetNodes_, &QPushButton::clicked, this, [this] {
    Plan plan = document_.plan();
    plan.nodes.clear();
    document_.edit("Reset the nodes", std::move(plan));
  });
  auto* smallest = new QHBoxLayout;
  smallest->addWidget(faintLabel("Smallest layer to quantize"));
  smallest->addWidget(minElements_);
  smallest->addStretch();
  auto* side = new QVBoxLayout;
  side->addLayout(smallest);
  side->addWidget(plainDequantize_);
  side->addWidget(target_);
  side->addWidget(nodes_);
  side->addWidget(resetNodes_, 0, Qt::AlignLeft);
  side->addStretch();
  auto* box = new QHBoxLayout(this);
  box->setContentsMargins(10, 8, 10, 8);
  box->setSpacing(20);
  box->addWidget(editor_, 1, Qt::AlignTop);
  box->addLayout(side, 1);
  follow(document, &Document::planChanged);
}

void DefaultsPane::refresh() {
  const Plan& plan = document_.plan();
  const Target& target = findTarget(plan.target);
  editor_->showSchemes({plan.defaults});
  const QSignalBlocker quiet(minElements_);
  minElements_->setValue(static_cast<int>(std::min<int64_t>(plan.minElements, kMostElements)));
  plainDequantize_->setChecked(plan.plainDequantize);
  QStringList lines{shown(target.name) + ": " + shown(target.description),
                    shown(backendOf(target).limits.reason),
                    "Layers with settings of their own: " + QString::number(plan.layers.size())};
  lines.removeAll(QString());
  target_->setText(lines.join('\n'));
  nodes_->setText(describeNodes(plan));
  nodes_->setVisible(!plan.nodes.empty());
  resetNodes_->setVisible(!plan.nodes.empty());
}

}  // namespace quantscope
