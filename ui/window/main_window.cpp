#include "ui/window/main_window.h"

#include <QActionGroup>
#include <QBoxLayout>
#include <QDropEvent>
#include <QKeyEvent>
#include <QLineEdit>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QScreen>
#include <QSettings>
#include <QStackedWidget>

#include "core/base/memory_budget.h"
#include "core/base/python.h"
#include "core/base/version.h"
#include "core/model/model_traits.h"
#include "core/runtime/runtime.h"
#include "ui/dialogs/manual_dialog.h"
#include "ui/document/exports.h"
#include "ui/widgets/plain_text.h"
#include "ui/window/notice_list.h"
#include "ui/window/start_page.h"
#include "ui/window/status_line.h"
#include "ui/window/workbench.h"

namespace quantscope {
namespace {

constexpr QSize kFirstSize(1440, 860);

std::vector<std::filesystem::path> localFiles(const QMimeData& dropped) {
  std::vector<std::filesystem::path> paths;
  for (const QUrl& url : dropped.urls()) {
    if (url.isLocalFile()) paths.push_back(toPath(QDir::cleanPath(url.toLocalFile())));
  }
  return paths;
}

QString inTitle(const std::string& name) {
  return shown(name).replace("[*]", "[*][*]");  // a lone one is Qt's modified marker
}

RuntimeChoice savedRuntime(const QSettings& settings) {
  RuntimeChoice choice{toPath(settings.value("runtime/library").toString()),
                       settings.value("runtime/provider").toString().toStdString()};
  const QVariantMap options = settings.value("runtime/options").toMap();
  for (const auto& [key, value] : options.asKeyValueRange())
    choice.options[key.toStdString()] = value.toString().toStdString();
  return choice;
}

void saveRuntime(const QString& file) {
  const RuntimeChoice choice = Runtime::currentChoice();
  QVariantMap options;
  for (const auto& [key, value] : choice.options)
    options[QString::fromStdString(key)] = QString::fromStdString(value);
  QSettings settings(file, QSettings::IniFormat);
  settings.setValue("runtime/library", fromPath(choice.library));
  settings.setValue("runtime/provider", QString::fromStdString(choice.provider));
  settings.setValue("runtime/options", options);
}

}  // namespace

MainWindow::MainWindow(Document& document, const QString& stateFolder)
    : document_(document),
      settingsFile_(stateFolder + "/window.ini"),
      files_(document, *this),
      recent_(document, settingsFile_),
      recovery_(document, stateFolder + "/unsaved"),
      commands_(document, files_, recent_, *this) {
  setWindowIcon(QIcon(":/icons/quantscope.png"));
  setAcceptDrops(true);
  addPages();
  setStatusBar(new StatusLine(document));
  restoreLayout();
  for (QLineEdit* field : findChildren<QLineEdit*>()) field->installEventFilter(this);
  addViewMenu();
  addHelpMenu();
  updateTitle();
  connect(&document, &Document::modifiedChanged, this, &MainWindow::updateTitle);
  recovery_.offer([this](const std::function<void()>& restore) { files_.confirmLeavingPlan(restore); });
}

void MainWindow::addPages() {
  workbench_ = new Workbench(document_, commands_);
  auto* pages = new QStackedWidget;
  pages->addWidget(new StartPage(files_, recent_));
  pages->addWidget(workbench_);
  connect(&document_, &Document::modelChanged, pages, [this, pages] {
    pages->setCurrentWidget(workbench_);
    workbench_->setFocus();
  });
  auto* centre = new QWidget;
  auto* box = new QVBoxLayout(centre);
  box->setContentsMargins({});
  box->setSpacing(0);
  box->addWidget(pages, 1);
  box->addWidget(new NoticeList(document_));  // below, where it moves no row under the pointer
  setCentralWidget(centre);
}

void MainWindow::addViewMenu() {
  QMenu* menu = menuBar()->addMenu("&View");
  auto* themes = new QActionGroup(this);
  for (const auto& [name, theme] : {std::pair{"&Desktop's Theme", Theme::System},
                                    {"&Light Theme", Theme::Light},
                                    {"Dar&k Theme", Theme::Dark}}) {
    QAction* action = themes->addAction(
        menu->addAction(name, this, [this, chosen = theme] { applyTheme(theme_ = chosen); }));
    action->setCheckable(true);
    action->setChecked(theme == theme_);
  }
}

void MainWindow::addHelpMenu() {
  QMenu* menu = menuBar()->addMenu("&Help");
  menu->addAction("&Manual", Qt::Key_F1, this,
                  [this] { (new ManualDialog("README.md#manual", this))->show(); });
  menu->addAction("&Walk-through", this, [this] { (new ManualDialog("docs/walkthrough.md", this))->show(); });
  menu->addAction("&Keys", Qt::SHIFT | Qt::Key_F1, this,
                  [this] { (new ManualDialog("docs/walkthrough.md#keys", this))->show(); });
  menu->addAction("&About Quantscope", this, [this] {
    auto* about =
        new QMessageBox(QMessageBox::NoIcon, "About Quantscope",
                        "Quantscope " + shown(kVersion) +
                            "\n\nQuantizes ONNX models layer by layer, with the error in view.\n\nFree "
                            "software under the GNU GPL, "
                            "version 3 or later. The sample is trained on Zalando Research's Fashion-MNIST.",
                        QMessageBox::Close, this);
    about->setIconPixmap(windowIcon().pixmap(64));
    about->setAttribute(Qt::WA_DeleteOnClose);
    about->open();
  });
}

void MainWindow::updateTitle() {
  if (!document_.isOpen()) {
    setWindowTitle("Quantscope");
    return;
  }
  const QString plan = document_.planPath().empty() ? "" : ", " + inTitle(document_.planPath().filename());
  setWindowTitle(inTitle(titleOfModel(document_.model().path)) + plan + "[*] – Quantscope");
  setWindowModified(document_.isModified());
}

void MainWindow::restoreLayout() {
  const QSettings settings(settingsFile_, QSettings::IniFormat);
  theme_ = static_cast<Theme>(std::clamp(settings.value("theme").toInt(), 0, static_cast<int>(Theme::Dark)));
  applyTheme(theme_);
  if (chosenPython().empty() && qEnvironmentVariableIsEmpty("QUANTSCOPE_PYTHON"))
    choosePython(toPath(settings.value("python").toString()));
  // One from the command line holds for this run alone.
  if (const RuntimeChoice saved = savedRuntime(settings);
      saved != RuntimeChoice() && Runtime::currentChoice() == RuntimeChoice())
    document_.setRuntime(saved);
  connect(&document_, &Document::runtimeChanged, this, [this] { saveRuntime(settingsFile_); });
  if (const int64_t saved = settings.value("memory").toLongLong();
      saved > 0 && MemoryBudget::shared().limit() == MemoryBudget::usualLimit())
    document_.setMemoryBudget(saved);
  connect(&document_, &Document::memoryBudgetChanged, this, [this] {
    const qlonglong limit = MemoryBudget::shared().limit();
    QSettings(settingsFile_, QSettings::IniFormat)
        .setValue("memory", limit == MemoryBudget::usualLimit() ? 0 : limit);
  });
  if (!restoreGeometry(settings.value("geometry").toByteArray())) {
    const QSize room = screen()->availableSize();
    resize(kFirstSize.boundedTo(room));
    if (size() != kFirstSize) setWindowState(Qt::WindowMaximized);
  }
  workbench_->restoreState(settings);
}

void MainWindow::saveLayout() const {
  QSettings settings(settingsFile_, QSettings::IniFormat);
  settings.setValue("theme", static_cast<int>(theme_));
  if (qEnvironmentVariableIsEmpty("QUANTSCOPE_PYTHON") || !chosenPython().empty())
    settings.setValue("python", fromPath(chosenPython()));
  settings.setValue("geometry", saveGeometry());
  if (document_.isOpen()) workbench_->saveState(settings);  // else it was never laid out
}

// On X11 a text field claims these keys, to edit as Emacs does.
bool MainWindow::eventFilter(QObject* /*watched*/, QEvent* event) {
  if (event->type() != QEvent::ShortcutOverride) return false;
  const auto* press = static_cast<QKeyEvent*>(event);
  // Once what was typed has become the goal, undoing it is the document's business.
  const auto* field = qobject_cast<QLineEdit*>(focusWidget());
  if ((press->matches(QKeySequence::Undo) || press->matches(QKeySequence::Redo)) && field &&
      !field->isModified())
    return true;
  return press->modifiers() == Qt::ControlModifier &&
         (press->key() == Qt::Key_E || press->key() == Qt::Key_D || press->key() == Qt::Key_K);
}

void MainWindow::closeEvent(QCloseEvent* event) {
  if ((document_.isModified() || document_.exports().isWriting()) && !mayClose_) {
    event->ignore();
    files_.confirmLeavingExport([this] {
      files_.confirmLeavingPlan([this] {
        mayClose_ = true;
        close();
      });
    });
    return;
  }
  saveLayout();
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (localFiles(*event->mimeData()).empty()) return;
  event->setDropAction(Qt::CopyAction);  // a move would have the source delete its file
  event->accept();
}

void MainWindow::dropEvent(QDropEvent* event) {
  files_.openDropped(localFiles(*event->mimeData()));
  event->setDropAction(Qt::CopyAction);
  event->accept();
}

}  // namespace quantscope
