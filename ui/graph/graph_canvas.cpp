#include "ui/graph/graph_canvas.h"

#include <QApplication>
#include <QGraphicsItem>
#include <QMouseEvent>
#include <cmath>

#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {
namespace {

constexpr QRectF kBox(-GraphLayout::kBoxWidth / 2, -GraphLayout::kBoxHeight / 2, GraphLayout::kBoxWidth,
                      GraphLayout::kBoxHeight);
constexpr QSize kMinimapSize(200, 60);
constexpr double kLeastReadableZoom = 0.8;

}  // namespace

class GraphCanvas::Box : public QGraphicsItem {
 public:
  explicit Box(const GraphLayout::Box& placed) : member(placed.member), isOutside(placed.isOutside) {
    setPos(placed.centre);
  }

  QRectF boundingRect() const override { return kBox.adjusted(-3, -10, 7, 7); }

  QColor fillIn(const QPalette& palette) const {
    return look.bits ? colourOfWidth(*look.bits, palette.color(QPalette::Base))
                     : withAlpha(colourOf(Ink::Error, palette), strength);
  }

  void paint(QPainter* painter, const QStyleOptionGraphicsItem* /*option*/, QWidget* widget) override {
    const QPalette& palette = widget->palette();
    const QColor faint = colourOf(Ink::Faint, palette);
    const QPen outline = isCurrent || look.selected
                             ? QPen(colourOf(Ink::Original, palette), isCurrent ? 3 : 2)
                             : QPen(faint, 1, isOutside ? Qt::DashLine : Qt::SolidLine);
    painter->setPen(outline);
    painter->setBrush(palette.base());
    if (member.isBlock) painter->drawRoundedRect(kBox.translated(4, 4), 5, 5);  // a stack
    painter->drawRoundedRect(kBox, 5, 5);
    painter->setBrush(fillIn(palette));
    painter->drawRoundedRect(kBox, 5, 5);
    const auto write = [&](const QString& text, const QRectF& line, bool isTitle) {
      painter->setFont(scaledFont(widget->font(), isTitle ? 0.95 : 0.85, isTitle && member.isBlock));
      painter->drawText(line, Qt::AlignCenter,
                        painter->fontMetrics().elidedText(text, Qt::ElideLeft, qRound(line.width()) - 8));
    };
    painter->setPen(isOutside ? faint : palette.color(QPalette::Text));
    write(look.title, look.figure.isEmpty() ? kBox : kBox.adjusted(0, 2, 0, -kBox.height() / 2), true);
    write(look.figure, kBox.adjusted(0, kBox.height() / 2, 0, -2), false);
    if (look.float32Nodes == 0) return;
    const QString words = member.isBlock ? QString(" %1 in float32 ").arg(look.float32Nodes) : " float32 ";
    const QSizeF size = painter->fontMetrics().size(0, words);
    const QRectF badge(kBox.topRight() + QPointF(4 - size.width(), -9), QSizeF(size.width(), 14));
    painter->fillRect(badge, palette.text());
    painter->setPen(palette.color(QPalette::Base));
    painter->drawText(badge, Qt::AlignCenter, words);
  }

  GraphOutline::Member member;
  bool isOutside;
  bool isCurrent = false;
  GraphLooks::Look look;
  double strength = 0;
};

// An edge. It is green between nodes on integers, and marked where its tensor enters or leaves them.
class GraphCanvas::Link : public QGraphicsItem {
 public:
  explicit Link(const GraphLayout::Edge& edge) : from(edge.from), to(edge.to), path_(edge.curve.front()) {
    for (size_t i = 1; i + 2 < edge.curve.size(); i += 3)
      path_.cubicTo(edge.curve[i], edge.curve[i + 1], edge.curve[i + 2]);
    setZValue(-1);
  }

  QString mark() const { return fromIntegers == toIntegers ? "" : toIntegers ? "Q" : "DQ"; }
  QRectF boundingRect() const override { return path_.boundingRect().adjusted(-14, -18, 14, 14); }

  void paint(QPainter* painter, const QStyleOptionGraphicsItem* /*option*/, QWidget* widget) override {
    const QColor green = colourOf(Ink::Good, widget->palette());
    const QColor ink = fromIntegers && toIntegers ? green : colourOf(Ink::Faint, widget->palette());
    painter->strokePath(path_, QPen(ink, fromIntegers && toIntegers ? 2 : 1));
    const QPointF tip = path_.currentPosition();
    const QLineF back = QLineF::fromPolar(7, path_.angleAtPercent(1) + 180);
    const QPointF side = back.normalVector().p2() / 2;
    painter->setPen(Qt::NoPen);
    painter->setBrush(ink);
    painter->drawPolygon(QPolygonF({tip, tip + back.p2() + side, tip + back.p2() - side}));
    if (mark().isEmpty()) return;
    painter->setPen(green);
    painter->setFont(scaledFont(widget->font(), 0.8, true));
    painter->drawText(QRectF(path_.pointAtPercent(0.5) - QPointF(14, 17), QSizeF(28, 14)), Qt::AlignCenter,
                      mark());
  }

  size_t from;
  size_t to;
  bool fromIntegers = false;
  bool toIntegers = false;

 private:
  QPainterPath path_;
};

class GraphCanvas::Minimap : public QWidget {
 public:
  explicit Minimap(GraphCanvas& canvas) : QWidget(&canvas), canvas_(canvas) {
    setObjectName("minimap");
    setFixedSize(kMinimapSize);
    setAutoFillBackground(true);
  }

  QRectF seen() const { return canvas_.mapToScene(canvas_.viewport()->rect()).boundingRect(); }

 protected:
  void mouseMoveEvent(QMouseEvent* event) override { mousePressEvent(event); }
  void mousePressEvent(QMouseEvent* event) override {
    canvas_.centerOn(shrinking().inverted().map(event->position()));
  }

  void paintEvent(QPaintEvent* /*event*/) override {
    QPainter painter(this);
    for (const Box* box : canvas_.boxes_) {
      const QRectF area = shrinking().mapRect(kBox.translated(box->pos())).adjusted(0, 0, 0.5, 0.5);
      painter.fillRect(area, withAlpha(colourOf(Ink::Faint, palette()), 0.4));
      painter.fillRect(area, box->fillIn(palette()));
    }
    painter.setPen(colourOf(Ink::Original, palette()));
    painter.drawRect(shrinking().mapRect(seen()).intersected(rect().adjusted(0, 0, -1, -1)));
  }

 private:
  QTransform shrinking() const {
    const QRectF all = canvas_.sceneRect();
    return QTransform::fromScale(width() / all.width(), height() / all.height())
        .translate(-all.left(), -all.top());
  }

  GraphCanvas& canvas_;
};

GraphCanvas::GraphCanvas(OnMember onClick, OnMember onDoubleClick)
    : onClick_(std::move(onClick)), onDoubleClick_(std::move(onDoubleClick)) {
  setObjectName("graph");
  setScene(new QGraphicsScene(this));
  setFrameShape(NoFrame);
  setRenderHint(QPainter::Antialiasing);
  setDragMode(ScrollHandDrag);
  setTransformationAnchor(AnchorUnderMouse);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setViewportUpdateMode(FullViewportUpdate);
  minimap_ = new Minimap(*this);
}

void GraphCanvas::showLayout(const GraphLayout& layout) {
  scene()->clear();
  boxes_.clear();
  links_.clear();
  for (const GraphLayout::Box& box : layout.boxes) scene()->addItem(boxes_.emplace_back(new Box(box)));
  for (const GraphLayout::Edge& edge : layout.edges) {
    if (!edge.curve.empty()) scene()->addItem(links_.emplace_back(new Link(edge)));
  }
  setSceneRect(scene()->itemsBoundingRect().adjusted(-20, -20, 20, 20 + kMinimapSize.height()));
  const double fitting =
      std::min(viewport()->width() / sceneRect().width(), viewport()->height() / sceneRect().height());
  const double factor = std::clamp(fitting, kLeastReadableZoom, 1.0);
  setTransform(QTransform::fromScale(factor, factor));
  if (!boxes_.empty()) centerOn(sceneRect().left(), boxes_.front()->y());
}

void GraphCanvas::paintLooks(const GraphLooks& looks, std::optional<GraphOutline::Member> current) {
  double least = INFINITY;
  double most = -INFINITY;
  for (Box* box : boxes_) {
    box->look = looks.of(box->member);
    box->isCurrent = box->member == current;
    box->setToolTip(asTooltip(box->look.title + "\n" + box->look.figure +
                              (box->member.isBlock ? "\nDouble-click to open." : "")));
    least = std::min(least, box->look.heat.value_or(least));
    most = std::max(most, box->look.heat.value_or(most));
  }
  for (Box* box : boxes_)
    box->strength =
        !box->look.heat ? 0 : 0.06 + 0.6 * (most > least ? (*box->look.heat - least) / (most - least) : 0.5);
  for (Link* link : links_) {
    link->fromIntegers = looks.isOnIntegers(link->from);
    link->toIntegers = looks.isOnIntegers(link->to);
  }
  viewport()->update();
}

const GraphCanvas::Box* GraphCanvas::boxOf(GraphOutline::Member member) const {
  const auto found = std::ranges::find(boxes_, member, &Box::member);
  return found == boxes_.end() ? nullptr : *found;
}

const GraphCanvas::Box* GraphCanvas::boxAt(QPoint position) const {
  return dynamic_cast<const Box*>(itemAt(position));
}

void GraphCanvas::bringIntoView(GraphOutline::Member member) {
  if (const Box* box = boxOf(member)) ensureVisible(box, 60, 30 + kMinimapSize.height());
}

std::optional<QPoint> GraphCanvas::positionOf(GraphOutline::Member member) const {
  return boxOf(member) ? std::optional(mapFromScene(boxOf(member)->pos())) : std::nullopt;
}

std::optional<GraphLooks::Look> GraphCanvas::lookOf(GraphOutline::Member member) const {
  return boxOf(member) ? std::optional(boxOf(member)->look) : std::nullopt;
}

QStringList GraphCanvas::integerMarks() const {
  QStringList marks;
  for (const Link* link : links_) marks << link->mark();
  marks.removeAll("");
  return marks;
}

void GraphCanvas::zoom(double factor) {
  const double change = std::clamp(transform().m11() * factor, 0.05, 3.0) / transform().m11();
  scale(change, change);
}

void GraphCanvas::mousePressEvent(QMouseEvent* event) {
  pressedAt_ = event->pos();
  QGraphicsView::mousePressEvent(event);
}

void GraphCanvas::mouseReleaseEvent(QMouseEvent* event) {
  QGraphicsView::mouseReleaseEvent(event);
  const bool isClick = (event->pos() - pressedAt_).manhattanLength() < QApplication::startDragDistance();
  if (const Box* box = isClick ? boxAt(event->pos()) : nullptr) onClick_(box->member);
}

void GraphCanvas::mouseDoubleClickEvent(QMouseEvent* event) {
  pressedAt_ = {-100, -100};  // its release is no click
  if (const Box* box = boxAt(event->pos())) onDoubleClick_(box->member);
}

void GraphCanvas::paintEvent(QPaintEvent* event) {
  QGraphicsView::paintEvent(event);
  minimap_->setVisible(!boxes_.empty() && !minimap_->seen().adjusted(-4, -4, 4, 4).contains(sceneRect()));
}

void GraphCanvas::resizeEvent(QResizeEvent* event) {
  QGraphicsView::resizeEvent(event);
  minimap_->move(width() - minimap_->width() - 6, height() - minimap_->height() - 6);
}

void GraphCanvas::wheelEvent(QWheelEvent* event) {
  zoom(std::pow(1.0015, event->angleDelta().y()));
}

}  // namespace quantscope
