#include "ui/window/notice_list.h"

#include <QBoxLayout>
#include <QClipboard>
#include <QGuiApplication>
#include <QPainter>
#include <QTimer>
#include <QToolButton>
#include <array>

#include "ui/document/document.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {
namespace {

constexpr int kLongestShown = 600;  // characters; Copy takes them all
constexpr int kInformationMs = 20'000;

struct Look {
  const char* mark;  // so that colour is not the only sign
  Ink ink;
};

// In the order of Notice::Severity.
constexpr std::array<Look, 3> kLooks{{{"✓", Ink::Good}, {"⚠", Ink::Warning}, {"✗", Ink::Error}}};

class TintedLine : public QWidget {
 public:
  explicit TintedLine(Ink ink) : ink_(ink) {}

 protected:
  void paintEvent(QPaintEvent* /*event*/) override {
    QPainter painter(this);
    painter.fillRect(rect(), withAlpha(colourOf(ink_, palette()), 0.16));
    painter.fillRect(0, 0, 3, height(), colourOf(ink_, palette()));
  }

 private:
  Ink ink_;
};

}  // namespace

NoticeList::NoticeList(Document& document) {
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(1);
  connect(&document, &Document::noticed, this, &NoticeList::add);
  connect(&document, &Document::noticeWithdrawn, this, &NoticeList::remove);
}

void NoticeList::add(const Notice& notice) {
  remove(notice.topic);
  const Look& look = kLooks.at(static_cast<size_t>(notice.severity));
  const QString text = shownLines(notice.text);
  auto* line = new TintedLine(look.ink);
  QLabel* words = paragraph(text.size() > kLongestShown ? text.left(kLongestShown) + "…" : text);
  words->setObjectName("notice");
  auto* row = new QHBoxLayout(line);
  row->setContentsMargins(12, 3, 6, 3);
  row->addWidget(plainLabel(look.mark));
  row->addWidget(words, 1);
  const auto addButton = [&](const QString& label, bool quiet, const std::function<void()>& act) {
    auto* button = new QToolButton;
    button->setText(label);
    button->setAutoRaise(quiet);
    connect(button, &QToolButton::clicked, line, act);
    row->addWidget(button);
  };
  const auto dismiss = [this, line, topic = notice.topic] {
    if (line->isVisibleTo(this)) remove(topic);
  };
  for (const Notice::Choice& choice : notice.choices) {
    addButton(choice.label, false, [dismiss, act = choice.act] {
      dismiss();
      act();
    });
  }
  addButton("Copy", true, [text] { QGuiApplication::clipboard()->setText(text); });
  addButton("Close", true, dismiss);
  if (notice.severity == Notice::Severity::Information && notice.choices.empty())
    QTimer::singleShot(kInformationMs, line, dismiss);
  layout()->addWidget(line);
  line->show();
  lines_[notice.topic] = line;
}

void NoticeList::remove(Notice::Topic topic) {
  const auto found = lines_.find(topic);
  if (found == lines_.end()) return;
  found->second->hide();
  found->second->deleteLater();  // its own button may have led here
  lines_.erase(found);
}

}  // namespace quantscope
