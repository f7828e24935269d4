#include "ui/inspector/facts_pane.h"

#include <QBoxLayout>
#include <QVBoxLayout>
#include <algorithm>

#include "core/base/text.h"
#include "core/base/units.h"
#include "ui/document/document.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

QString describeGraph(const Model& model) {
  int64_t weights = 0;
  for (const Layer& layer : model.layers) weights += layer.quantizable ? layer.source.size() : 0;
  const auto quantizable = std::ranges::count(model.layers, true, &Layer::quantizable);
  return shown((model.name.empty() ? "" : model.name + ": ") + counted(model.nodeCount, "node") + "; " +
               counted(quantizable, "layer") + " with " + formatCount(weights) + " weights; " +
               counted(std::ssize(model.layers) - quantizable, "other tensor"));
}

// A decoder has dozens, which are all alike.
QString firstPorts(const std::vector<Port>& ports) {
  constexpr int kMostPorts = 8;
  if (ports.size() <= kMostPorts) return describePorts(ports);
  return describePorts({ports.begin(), ports.begin() + kMostPorts}) +
         QString("\nand %1 more").arg(ports.size() - kMostPorts);
}

QString describeVersions(const Model& model) {
  std::string text = "IR " + std::to_string(model.irVersion);
  for (const auto& [domain, opset] : model.opsets) text += ", " + domain + " opset " + std::to_string(opset);
  return shown(text);
}

}  // namespace

FactsPane::FactsPane(Document& document) : document_(document), facts_(new FactGrid(1)) {
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->addWidget(facts_);
  box->addStretch();
  follow(document, &Document::modelChanged, &Document::workspaceChanged);
}

void FactsPane::refresh() {
  const Model& model = document_.model();
  const std::string withData =
      model.dataFiles.empty() ? "" : " with " + counted(model.dataFiles.size(), "data file");
  const Samples& samples = *document_.workspace()->data().evaluation;
  facts_->setFacts(
      {{"File", shown(model.path.string() + " (" + formatBytes(model.fileBytes) + withData + ")")},
       {"Graph", describeGraph(model)},
       {"Producer", model.producer.empty() ? "not given" : shown(model.producer)},
       {"Versions", describeVersions(model)},
       {"Inputs", firstPorts(model.inputs)},
       {"Preprocessing", samples.synthetic ? "none; there are no samples" : shown(samples.preprocessing)},
       {"Outputs", firstPorts(model.outputs)}});
}

QString describePorts(const std::vector<Port>& ports) {
  QStringList lines;
  for (const Port& port : ports) lines << shown(port.name + ": " + describe(port));
  return lines.join('\n');
}

}  // namespace quantscope
