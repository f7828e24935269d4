#include "ui/graph/graph_view.h"

#include <QAction>
#include <QComboBox>
#include <QLayout>
#include <QLineEdit>
#include <QPointer>
#include <QToolButton>

#include "ui/document/diagnoses.h"
#include "ui/document/focus.h"
#include "ui/document/slide.h"
#include "ui/document/studies.h"
#include "ui/graph/graph_canvas.h"
#include "ui/graph/island_bar.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

using Colouring = GraphLooks::Colouring;

constexpr std::array kNodeActivations{Activations::Float, Activations::UInt8, Activations::Int8,
                                      Activations::UInt16, Activations::Int16};

}  // namespace

GraphView::GraphView(Document& document)
    : document_(document),
      canvas_(new GraphCanvas(
          [this](Member member) { select(member); },
          [this](Member member) { member.isBlock ? open(member.index) : goTo(member.index); })),
      islands_(new IslandBar(document, [this](const std::string& result) { goToMakerOf(result); })),
      up_(new QToolButton),
      place_(new ElidedLabel),
      activations_(new QComboBox),
      colouring_(new QComboBox),
      search_(new QLineEdit) {
  up_->setText("↑ Up");
  up_->setToolTip("Goes to the block around this one (Backspace)");
  place_->setObjectName("graphPlace");
  activations_->setAccessibleName("Node's activations");
  activations_->setToolTip("The type in which the selected node computes.");
  activations_->addItem("Activations: as its neighbours'");
  for (const Activations type : kNodeActivations)
    activations_->addItem("Activations: " + shown(nameOf(type)));
  colouring_->setAccessibleName("Colour by");
  colouring_->addItems(
      {"By width", "By sensitivity", "By accumulated error", "By time"});  // in the order of Colouring
  colouring_->setToolTip(
      asTooltip("The stronger the colour, the more harm or the more time. Green edges carry "
                "integers; Q and DQ mark where a tensor enters and leaves them."));
  search_->setObjectName("graphSearch");
  search_->setPlaceholderText("Find a node (Ctrl+F)");
  search_->setMinimumWidth(fontMetrics().horizontalAdvance(search_->placeholderText()) + 16);
  addUnderBar(this, {up_, place_, activations_, colouring_, search_}, place_, canvas_);
  layout()->addWidget(islands_);
  setFocusProxy(canvas_);
  addKeys();

  connect(up_, &QToolButton::clicked, this, &GraphView::goUp);
  connect(search_, &QLineEdit::returnPressed, this, &GraphView::findNext);
  connect(activations_, &QComboBox::activated, this, &GraphView::setActivations);
  connect(colouring_, &QComboBox::activated, this, [this](int index) {
    if (static_cast<Colouring>(index) == Colouring::Sensitivity)
      document_.studies().setSensitivityMode(SensitivityMode::Alone);
    setShown(true);
  });
  connect(&document, &Document::modelChanged, this, [this] {
    document_.jobs().workers().discard(std::exchange(outline_, nullptr));
    current_.reset();
    block_ = 0;
    canvas_->showLayout({});
  });
  connect(&document.focus(), &Focus::selectionChanged, this, &GraphView::followSelection);
  connect(&document, &Document::planChanged, this, &Pane::invalidateLater);
  follow(document, &Document::modelChanged);
  follow(document.measurements(), &Measurements::layersChanged);
  follow(document.slide(), &Slide::moved);
  follow(document.studies(), &Studies::sensitivityChanged);
  follow(document.diagnoses(), &Diagnoses::pathChanged, &Diagnoses::timesChanged, &Diagnoses::fileChanged);
}

void GraphView::addKeys() {
  const auto add = [this](const QString& text, const QList<QKeySequence>& keys, const auto& act) {
    QAction* action = canvas_->addAction(text, this, act);
    action->setShortcuts(keys);
    action->setShortcutContext(Qt::WidgetShortcut);
  };
  add("Open the Block", {Qt::Key_Return}, [this] {
    if (current_ && current_->isBlock) open(current_->index);
  });
  add("Up", {Qt::Key_Backspace}, [this] { goUp(); });
  add("Zoom In", {Qt::Key_Plus, Qt::Key_Equal}, [this] { canvas_->zoom(1.25); });
  add("Zoom Out", {Qt::Key_Minus}, [this] { canvas_->zoom(0.8); });
  add("Show All", {Qt::Key_Home}, [this] { canvas_->fitInView(canvas_->sceneRect(), Qt::KeepAspectRatio); });
  canvas_->setContextMenuPolicy(Qt::ActionsContextMenu);
}

void GraphView::focusSearch() {
  search_->setFocus();
  search_->selectAll();
}

void GraphView::setShown(bool shown) {
  const auto colouring = static_cast<Colouring>(colouring_->currentIndex());
  document_.diagnoses().want(JobKind::Path, this, shown && colouring == Colouring::Error);
  document_.diagnoses().want(JobKind::Times, this, shown && colouring == Colouring::Time);
  invalidate();
}

void GraphView::refresh() {
  showActivations();
  islands_->setVisible(document_.plan().precision == Precision::Float16 && !document_.diagnoses().compared());
  up_->setEnabled(block_ != 0);
  if (!outline_) {
    if (!document_.jobs().isRunning(JobKind::Graph)) open(0);
    return;
  }
  const auto colouring = static_cast<Colouring>(colouring_->currentIndex());
  canvas_->paintLooks({document_, *outline_, colouring}, current_);
  showPlace();
}

void GraphView::open(size_t block) {
  document_.jobs().start(JobKind::Graph, "Laying out the graph",
                         [view = QPointer(this), known = outline_,
                          model = document_.workspace()->sharedModel(), block](const Job& job) {
                           const auto outline =
                               known ? known : std::make_shared<const GraphOutline>(outlineGraph(*model));
                           job.post([view, outline] {
                             if (view) view->outline_ = outline;
                           });
                           job.post([view, layout = layOutBlock(*outline, block, job.progress)] {
                             if (!view) return;
                             view->block_ = layout.block;
                             view->canvas_->showLayout(layout);
                             if (view->current_) view->canvas_->bringIntoView(*view->current_);
                             view->invalidate();
                           });
                         });
}

void GraphView::goTo(size_t node) {
  select({false, node});
  if (const size_t block = outline_->nodes[node].block; block != block_) {
    open(block);
    return;
  }
  canvas_->bringIntoView(*current_);
}

void GraphView::goToMakerOf(const std::string& result) {
  if (!outline_) return;
  const auto maker = std::ranges::find(outline_->nodes, result, &GraphOutline::Node::result);
  if (maker != outline_->nodes.end()) goTo(maker - outline_->nodes.begin());
}

void GraphView::goUp() {
  if (block_ == 0) return;
  current_ = {true, block_};
  open(outline_->blocks[block_].parent);
}

// A node without weights leaves no layer selected, so that a number key changes none.
void GraphView::select(Member member) {
  current_ = member;
  islands_->setNode(member.isBlock ? nullptr : &outline_->nodes[member.index]);
  const std::vector<size_t> layers = GraphLooks(document_, *outline_, Colouring::Width).layersOf(member);
  selecting_ = true;
  document_.focus().reveal(layers);
  selecting_ = false;
  invalidate();
}

void GraphView::followSelection() {
  invalidate();
  const std::optional<size_t> layer = document_.focus().layer();
  if (selecting_ || !outline_ || !layer) return;
  const auto user = std::ranges::find_if(outline_->nodes, [&](const GraphOutline::Node& node) {
    return std::ranges::count(node.layers, *layer) > 0;
  });
  if (user == outline_->nodes.end()) return;
  const size_t node = user - outline_->nodes.begin();
  islands_->setNode(&*user);
  current_ = outline_->memberHolding(node, block_);
  if (current_) {
    canvas_->bringIntoView(*current_);
    return;
  }
  current_ = {false, node};
  open(user->block);
}

void GraphView::findNext() {
  const QString wanted = search_->text().trimmed();
  if (!outline_ || wanted.isEmpty()) return;
  const auto mentions = [&](const std::string& text) {
    return QString::fromStdString(text).contains(wanted, Qt::CaseInsensitive);
  };
  const auto namesLayer = [&](size_t layer) { return mentions(document_.model().layers[layer].title); };
  const size_t count = outline_->nodes.size();
  const size_t first = current_ && !current_->isBlock ? current_->index + 1 : 0;
  for (size_t step = 0; step < count; ++step) {
    const GraphOutline::Node& node = outline_->nodes[(first + step) % count];
    if (mentions(node.name) || mentions(node.op) || std::ranges::any_of(node.layers, namesLayer)) {
      goTo((first + step) % count);
      return;
    }
  }
  place_->setWholeText("No node matches “" + wanted + "”.");
}

void GraphView::showPlace() {
  QStringList parts;
  for (size_t block = block_; block != 0; block = outline_->blocks[block].parent)
    parts.prepend(shown(outline_->blocks[block].title));
  const ComparedFile* file = document_.diagnoses().compared();
  parts.prepend(shown(file ? file->model->path.filename().string() : outline_->blocks.front().title));
  place_->setWholeText(parts.join(" › "));
}

const GraphOutline::Node* GraphView::editableNode() const {
  const GraphOutline::Node* node =
      outline_ && current_ && !current_->isBlock ? &outline_->nodes[current_->index] : nullptr;
  return node && node->kind == GraphOutline::Node::Kind::Operator && node->layers.empty() &&
                 !document_.diagnoses().compared()
             ? node
             : nullptr;
}

void GraphView::showActivations() {
  const GraphOutline::Node* node = editableNode();
  activations_->setVisible(node);
  if (!node) return;
  activations_->setEnabled(!node->name.empty());  // a plan knows a node by its name
  const auto entry = document_.plan().nodes.find(node->name);
  const bool follows = entry == document_.plan().nodes.end();
  activations_->setCurrentIndex(
      follows
          ? 0
          : static_cast<int>(std::ranges::find(kNodeActivations, entry->second) - kNodeActivations.begin()) +
                1);
}

void GraphView::setActivations(int row) {
  const std::string name = editableNode()->name;
  Plan plan = document_.plan();
  plan.nodes.erase(name);
  if (row > 0) plan.nodes[name] = kNodeActivations.at(row - 1);
  document_.edit("Set the activations of " + shown(name), std::move(plan));
}

}  // namespace quantscope
