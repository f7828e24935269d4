#include "ui/graph/island_bar.h"

#include <fmt/format.h>

#include <QAbstractItemView>
#include <QComboBox>
#include <QGridLayout>
#include <QStandardItemModel>

#include "core/base/text.h"
#include "core/report/island_tables.h"
#include "ui/document/document.h"
#include "ui/document/measurements.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

enum PrecisionRow : int { kAsFound, kNodeInHalf, kNodeInSingle, kIslandInHalf };

}  // namespace

IslandBar::IslandBar(Document& document, const std::function<void(const std::string&)>& goTo)
    : document_(document), islands_(new QComboBox), precision_(new QComboBox), reason_(paragraph()) {
  islands_->setAccessibleName("Islands");
  islands_->setMaxVisibleItems(20);
  islands_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  precision_->setAccessibleName("Node's precision");
  precision_->addItems(
      {"Precision: as found", "This node in float16", "This node in float32", "Its whole island in float16"});
  reason_->setObjectName("islandReason");
  connect(islands_, &QComboBox::activated, this, [this, goTo](int row) {
    if (row >= std::ssize(islands())) return;
    const Island::Node leader = islands()[row].leader();
    goTo(leader.result);
    node_ = leader;  // even if it was made of several of the graph's nodes
    invalidate();
  });
  connect(precision_, &QComboBox::activated, this, &IslandBar::choose);

  auto* grid = new QGridLayout(this);
  grid->setContentsMargins(8, 4, 8, 4);
  grid->setVerticalSpacing(2);
  grid->addWidget(islands_, 0, 0);
  grid->addWidget(precision_, 0, 1);
  grid->addWidget(reason_, 1, 0, 1, 2);
  grid->setColumnStretch(0, 1);
  connect(&document, &Document::modelChanged, this, [this] { node_.reset(); });
  follow(document, &Document::planChanged);
  follow(document.measurements(), &Measurements::layersChanged);
}

void IslandBar::setNode(const GraphOutline::Node* node) {
  node_.reset();
  if (node && node->kind == GraphOutline::Node::Kind::Operator)
    node_ = {node->name.empty() ? node->result : node->name, node->op, node->result};
  invalidate();
}

std::span<const Island> IslandBar::islands() const {
  const auto& estimate = document_.measurements().estimate().value;
  return estimate ? estimate->islands : std::span<const Island>();
}

const Island* IslandBar::findIsland() const {
  const auto holdsIt = [this](const Island& island) {
    return node_ && std::ranges::count(island.nodes, node_->result, &Island::Node::result) > 0;
  };
  const std::span<const Island> all = islands();
  const auto found = std::ranges::find_if(all, holdsIt);
  return found == all.end() ? nullptr : &*found;
}

void IslandBar::refresh() {
  if (islands_->view()->isVisible()) return;
  islands_->clear();
  for (const Island& island : islands()) {
    islands_->addItem(
        shown(fmt::format("{}: {}, {}", island.leader().name, describe(island.leader().reason.cause),
                          counted(std::ssize(island.nodes), "node"))));
  }
  const Island* island = findIsland();
  islands_->setPlaceholderText(shown(counted(std::ssize(islands()), "float32 island")));
  islands_->setCurrentIndex(island ? static_cast<int>(island - islands().data()) : -1);
  const Island::Node* own =
      island ? &*std::ranges::find(island->nodes, node_->result, &Island::Node::result) : nullptr;
  if (own) node_ = *own;  // under the name that the plan knows it by

  const auto& chosen = document_.plan().nodePrecisions;
  const auto entry = node_ ? chosen.find(node_->name) : chosen.end();
  precision_->setEnabled(node_.has_value());
  precision_->setCurrentIndex(entry == chosen.end()                 ? kAsFound
                              : entry->second == Precision::Float16 ? kNodeInHalf
                                                                    : kNodeInSingle);
  qobject_cast<QStandardItemModel*>(precision_->model())->item(kIslandInHalf)->setEnabled(island);
  reason_->setText(own     ? shown(own->op + " stays in float32. " + own->reason.text)
                   : node_ ? shown(node_->op + " is in no float32 island.")
                           : "Choose an island, or click a node.");
  setStale(reason_, !own || !document_.measurements().estimate().isFor(document_.sharedPlan()));
}

void IslandBar::choose(int row) {
  if (!node_) return;
  Plan plan = document_.plan();
  const Island* island = row == kIslandInHalf ? findIsland() : nullptr;
  for (const Island::Node& node :
       island ? std::span(island->nodes) : std::span<const Island::Node>(&*node_, 1)) {
    plan.nodePrecisions.erase(node.name);
    if (row != kAsFound)
      plan.nodePrecisions[node.name] = row == kNodeInSingle ? Precision::Float32 : Precision::Float16;
  }
  document_.edit("Set the precision of " + shown(node_->name), std::move(plan));
}

}  // namespace quantscope
