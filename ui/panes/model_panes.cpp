#include "ui/panes/model_panes.h"

#include <QBoxLayout>
#include <QSpinBox>
#include <algorithm>
#include <limits>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/plan/target.h"
#include "ui/document/document.h"
#include "ui/inspector/scheme_editor.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr int kMostElements = std::numeric_limits<int>::max();

QString describeGraph(const Model& model) {
  int64_t weights = 0;
  for (const Layer& layer : model.layers) weights += layer.quantizable ? layer.source.size() : 0;
  const auto quantizable = std::ranges::count(model.layers, true, &Layer::quantizable);
  return shown((model.name.empty() ? "" : model.name + ": ") + counted(model.nodeCount, "node") + "; " +
               counted(quantizable, "layer") + " with " + formatCount(weights) + " weights; " +
               counted(std::ssize(model.layers) - quantizable, "kept tensor"));
}

QString describeVersions(const Model& model) {
  std::string text = "IR " + std::to_string(model.irVersion);
  for (const auto& [domain, opset] : model.opsets) text += ", " + domain + " opset " + std::to_string(opset);
  return shown(text);
}

}  // namespace

DefaultsPane::DefaultsPane(Document& document)
    : document_(document),
      editor_(new SchemeEditor(document,
                               [&document](const QString& value, const SchemeChange& change) {
                                 editDefaults(document, value, change);
                               })),
      minElements_(new QSpinBox),
      target_(paragraph()) {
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
  auto* smallest = new QHBoxLayout;
  smallest->addWidget(faintLabel("Smallest layer to quantize"));
  smallest->addWidget(minElements_);
  smallest->addStretch();
  auto* side = new QVBoxLayout;
  side->addLayout(smallest);
  side->addWidget(target_);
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
  QStringList lines{shown(target.name) + ": " + shown(target.description), shown(target.limitReason),
                    "Layers with settings of their own: " + QString::number(plan.layers.size())};
  lines.removeAll(QString());
  target_->setText(lines.join('\n'));
}

FactsPane::FactsPane(Document& document) : document_(document), facts_(new FactGrid(1)) {
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins(10, 8, 10, 8);
  box->addWidget(facts_);
  box->addStretch();
  follow(document, &Document::modelChanged);
}

void FactsPane::refresh() {
  const Model& model = document_.model();
  const std::string withData =
      model.dataFiles.empty() ? "" : " with " + counted(model.dataFiles.size(), "data file");
  facts_->setFacts(
      {{"File", shown(model.path.string() + " (" + formatBytes(model.fileBytes) + withData + ")")},
       {"Graph", describeGraph(model)},
       {"Producer", model.producer.empty() ? "not given" : shown(model.producer)},
       {"Versions", describeVersions(model)},
       {"Inputs", describePorts(model.inputs)},
       {"Outputs", describePorts(model.outputs)}});
}

QString describePorts(const std::vector<Port>& ports) {
  QStringList lines;
  for (const Port& port : ports) lines << shown(port.name + ": " + describe(port));
  return lines.join('\n');
}

}  // namespace quantscope
