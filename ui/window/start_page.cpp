#include "ui/window/start_page.h"

#include <QBoxLayout>
#include <QPushButton>

#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/window/file_commands.h"
#include "ui/window/recent_files.h"

namespace quantscope {

StartPage::StartPage(FileCommands& files, const RecentFiles& recent) {
  setBackgroundRole(QPalette::Base);
  setAutoFillBackground(true);
  auto* icon = new QLabel;
  icon->setPixmap(QIcon(":/icons/quantscope.png").pixmap(88));
  QLabel* title = plainLabel("Quantscope");
  title->setFont(scaledFont(font(), 2.2, true));
  auto* box = new QVBoxLayout(this);
  box->addStretch(2);
  for (QLabel* label :
       {icon, title,
        plainLabel("Choose each layer's bit width, see the error at once, and export a checked model.")})
    box->addWidget(label, 0, Qt::AlignHCenter);
  box->addSpacing(18);
  box->addLayout(makeButtons(files));
  box->addWidget(faintLabel("or drop an .onnx file or its folder here, with its samples if you have some"), 0,
                 Qt::AlignHCenter);
  box->addSpacing(18);
  box->addLayout(makeRecentList(files, recent));
  box->addStretch(3);
}

QLayout* StartPage::makeButtons(FileCommands& files) {
  auto* open = new QPushButton("Open a model…");
  auto* folder = new QPushButton("Open a folder…");
  folder->setToolTip("A model as optimum or a hub leaves it, with its tokenizer or preprocessor.");
  connect(folder, &QPushButton::clicked, &files, &FileCommands::askToOpenFolder);
  auto* sample = new QPushButton("Try the sample");
  sample->setToolTip("A small Fashion-MNIST classifier, with samples and labels.");
  connect(open, &QPushButton::clicked, &files, &FileCommands::askToOpenModel);
  connect(sample, &QPushButton::clicked, &files, [&files] { files.open(bundledSample()); });
  auto* row = new QHBoxLayout;
  row->addStretch();
  for (QPushButton* button : {open, folder, sample}) {
    button->setMinimumSize(170, 36);
    button->setAutoDefault(true);
    row->addWidget(button);
  }
  row->addStretch();
  return row;
}

QLayout* StartPage::makeRecentList(FileCommands& files, const RecentFiles& recent) {
  constexpr int kWidestPath = 520;
  auto* list = new QVBoxLayout;
  list->setSpacing(0);
  if (!recent.paths().isEmpty()) list->addWidget(faintLabel("Recent models"), 0, Qt::AlignHCenter);
  for (const QString& path : recent.paths()) {
    const QString text = shown(path.toStdString());
    auto* button =
        new QPushButton(withoutMnemonics(fontMetrics().elidedText(text, Qt::ElideLeft, kWidestPath)));
    button->setFlat(true);
    button->setCursor(Qt::PointingHandCursor);
    button->setToolTip(asTooltip(text));
    connect(button, &QPushButton::clicked, &files, [&files, path] { files.open({toPath(path)}); });
    list->addWidget(button, 0, Qt::AlignHCenter);
  }
  return list;
}

}  // namespace quantscope
