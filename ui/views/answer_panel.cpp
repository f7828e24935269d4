#include "ui/views/answer_panel.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <QBoxLayout>
#include <QPaintEvent>
#include <QPainter>
#include <QRegularExpression>
#include <QTextCursor>
#include <QTextEdit>
#include <QVBoxLayout>

#include "core/report/chart.h"
#include "ui/plots/pictures.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {

class AnswerPanel::Picture : public QWidget {
 public:
  explicit Picture(const AnswerPanel& panel) : panel_(panel) {
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
  }

 protected:
  void paintEvent(QPaintEvent* /*event*/) override {
    const Answers* answers = panel_.answers_.get();
    if (!answers || size().isEmpty()) return;
    const double density = devicePixelRatioF();
    const Thumbnail& thumbnail = answers->thumbnail;
    QImage image =
        thumbnail.waveform.empty()
            ? imageOf(thumbnail, size() * density, answers->*panel_.own_, scaledFont(font(), 0.85 * density))
            : imageOf(thumbnail, size() * density, colourOf(Ink::Original, palette()));
    image.setDevicePixelRatio(density);
    QPainter(this).drawImage(QPointF(0, 0), image);
  }

 private:
  const AnswerPanel& panel_;
};

AnswerPanel::AnswerPanel(const QString& name, Answer Answers::* own)
    : own_(own), title_(new ElidedLabel), picture_(new Picture(*this)), text_(new QTextEdit) {
  title_->setFont(scaledFont(font(), 1, true));
  picture_->setObjectName(name + "Picture");
  text_->setObjectName(name);
  text_->setReadOnly(true);
  text_->setAcceptDrops(false);
  text_->viewport()->setAcceptDrops(false);
  text_->setFrameShape(QFrame::NoFrame);
  text_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
  text_->document()->setDocumentMargin(0);
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(3);
  box->addWidget(title_);
  box->addWidget(picture_);
  box->addWidget(text_, 1);
}

void AnswerPanel::showAnswers(const QString& title, std::shared_ptr<const Answers> answers) {
  answers_ = std::move(answers);
  title_->setText(answers_ ? title : "");
  const bool hasPicture = answers_ && answers_->thumbnail.picture.size() > 0;
  picture_->setVisible(hasPicture || (answers_ && !answers_->thumbnail.waveform.empty()));
  picture_->update();
  const bool hasBoxes = hasPicture && !((*answers_).*own_).boxes.empty();
  text_->setVisible(!hasBoxes);  // they carry their names
  const int line = fontMetrics().lineSpacing();
  picture_->setMaximumHeight(hasPicture ? QWIDGETSIZE_MAX : 3 * line);
  text_->setMaximumHeight(hasPicture ? 3 * line + 4 : QWIDGETSIZE_MAX);
  qobject_cast<QBoxLayout*>(layout())->setStretchFactor(picture_, 4);
  showText();
}

void AnswerPanel::showText() {
  text_->clear();
  text_->setExtraSelections({});
  if (!answers_) return;
  const Answer& answer = (*answers_).*own_;
  if (!answer.text) {
    text_->setPlainText(shownLines(fmt::format("{}", fmt::join(answer.lines, "\n"))));
    return;
  }
  text_->setPlainText(shownLines(*answer.text));
  const std::optional<size_t> place =
      firstDifference(answers_->expected.text.value_or(""), answers_->actual.text.value_or(""));
  if (!place) return;
  // The first word that differs stands out, and all that follows from it is tinted.
  QTextEdit::ExtraSelection rest{QTextCursor(text_->document())};
  const QString whole = text_->toPlainText();
  const auto first =
      static_cast<int>(std::min(shownLines(answer.text->substr(0, *place)).size(), whole.size()));
  rest.cursor.setPosition(first);
  QTextEdit::ExtraSelection word = rest;
  rest.cursor.movePosition(QTextCursor::End, QTextCursor::KeepAnchor);
  rest.format.setBackground(withAlpha(colourOf(Ink::Quantized, palette()), 0.13));
  const auto end = whole.indexOf(QRegularExpression(R"((?<=\S)\s)"), first + 1);
  word.cursor.setPosition(static_cast<int>(end < 0 ? whole.size() : end), QTextCursor::KeepAnchor);
  word.format.setBackground(withAlpha(colourOf(Ink::Quantized, palette()), 0.6));
  word.format.setFontUnderline(true);
  text_->setExtraSelections({rest, word});
}

}  // namespace quantscope
