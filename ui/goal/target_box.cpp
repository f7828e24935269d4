#include "ui/goal/target_box.h"

#include <QAbstractItemView>
#include <QApplication>
#include <QPainter>
#include <QStyle>
#include <QStyleOptionViewItem>
#include <QStyledItemDelegate>
#include <QTimer>

#include "core/base/text.h"
#include "ui/document/document.h"
#include "ui/document/edits.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr int kSentenceRole = Qt::UserRole + 1;
constexpr int kListDigits = 104;

class TargetDelegate : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    const int width = kListDigits * option.fontMetrics.horizontalAdvance('0');
    const QString sentence = index.data(kSentenceRole).toString();
    const QRect wrapped = QFontMetrics(scaledFont(option.font, 0.9))
                              .boundingRect(QRect(0, 0, width - 20, 0), Qt::TextWordWrap, sentence);
    return {width, option.fontMetrics.height() + 8 + (sentence.isEmpty() ? 0 : wrapped.height())};
  }

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    const QPalette palette = QApplication::palette();
    const QString sentence = index.data(kSentenceRole).toString();
    const QRect area = option.rect.adjusted(8, 4, -8, 0);
    painter->save();
    painter->fillRect(option.rect,
                      option.state & QStyle::State_Selected ? palette.highlight() : palette.base());
    painter->setFont(scaledFont(option.font, 1, !sentence.isEmpty()));
    painter->setPen(palette.color(QPalette::Text));
    painter->drawText(area, Qt::AlignTop, index.data().toString());
    painter->setFont(scaledFont(option.font, 0.9));
    painter->setPen(palette.color(QPalette::PlaceholderText));
    painter->drawText(area.adjusted(0, option.fontMetrics.height(), 0, 0), Qt::TextWordWrap, sentence);
    painter->restore();
  }
};

}  // namespace

TargetBox::TargetBox(Document& document) : document_(document) {
  setAccessibleName("Target");
  setItemDelegate(new TargetDelegate(this));
  setMaxVisibleItems(20);
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  view()->setMinimumWidth(kListDigits * fontMetrics().horizontalAdvance('0'));
  connect(this, &QComboBox::activated, this, [this] {
    if (currentData().isValid()) {
      setTarget(document_, currentData().toString().toStdString());
      return;
    }
    listsAll_ = true;
    list();
    QTimer::singleShot(0, this, &QComboBox::showPopup);
  });
  connect(&document, &Document::targetChanged, this, &TargetBox::list);
}

void TargetBox::list() {
  const std::string& chosen = document_.plan().target;
  std::vector<Target> targets(targetTable().begin(), targetTable().end());
  // The usual one first, and the others so that alike places lie together.
  std::ranges::sort(targets.begin() + 1, targets.end(), {},
                    [](const Target& target) { return std::pair(target.isRare, lowercase(target.place)); });
  clear();
  for (const Target& target : targets) {
    if (target.isRare && !listsAll_ && target.name != chosen) continue;
    addItem(shown(target.place) + " (" + shown(target.name) + ")", shown(target.name));
    setItemData(count() - 1, shown(target.description), kSentenceRole);
  }
  if (!listsAll_) addItem("More targets…");
  setCurrentIndex(findData(shown(chosen)));
  setToolTip(asTooltip(currentData(kSentenceRole).toString()));
}

}  // namespace quantscope
