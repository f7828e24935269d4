#include "ui/dialogs/manual_dialog.h"

#include <QAbstractTextDocumentLayout>
#include <QBoxLayout>
#include <QDialogButtonBox>
#include <QPushButton>
#include <QRegularExpression>
#include <QScrollBar>
#include <QTextBlock>
#include <QTextBrowser>

namespace quantscope {
namespace {

constexpr int kPageWidth = 860;

class Browser : public QTextBrowser {
 public:
  QVariant loadResource(int type, const QUrl& name) override {
    QVariant resource = QTextBrowser::loadResource(type, name);
    if (type != QTextDocument::ImageResource) return resource;
    return QImage::fromData(resource.toByteArray()).scaledToWidth(kPageWidth - 70, Qt::SmoothTransformation);
  }

  // Qt gives Markdown's headings no anchors.
  void scrollToHeading() {
    for (QTextBlock block = document()->begin(); block.isValid(); block = block.next()) {
      const QString anchor = block.text().toLower().remove(QRegularExpression("[^\\w -]")).replace(' ', '-');
      if (block.blockFormat().headingLevel() > 0 && anchor == source().fragment())
        verticalScrollBar()->setValue(qRound(document()->documentLayout()->blockBoundingRect(block).top()));
    }
  }
};

}  // namespace

ManualDialog::ManualDialog(const QString& page, QWidget* parent) : QDialog(parent) {
  setAttribute(Qt::WA_DeleteOnClose);
  setWindowTitle("Quantscope Manual");
  resize(kPageWidth, 660);
  auto* browser = new Browser;
  browser->setObjectName("manual");
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
  connect(buttons->addButton("Back", QDialogButtonBox::ActionRole), &QPushButton::clicked, browser,
          &QTextBrowser::backward);
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  connect(
      browser, &QTextBrowser::sourceChanged, browser, [browser] { browser->scrollToHeading(); },
      Qt::QueuedConnection);
  auto* box = new QVBoxLayout(this);
  box->addWidget(browser);
  box->addWidget(buttons);
  browser->setSource(QUrl("qrc:/manual/" + page));
}

}  // namespace quantscope
