#include "ui/window/commands.h"

#include <QAction>
#include <QLineEdit>
#include <QMainWindow>
#include <QMenuBar>
#include <QToolBar>
#include <QToolButton>

#include "core/plan/target.h"
#include "ui/dialogs/runtime_dialog.h"
#include "ui/dialogs/samples_dialog.h"
#include "ui/dialogs/tune_dialog.h"
#include "ui/document/edits.h"
#include "ui/document/exports.h"
#include "ui/document/reviews.h"
#include "ui/document/studies.h"
#include "ui/tree/layer_menu.h"
#include "ui/widgets/glyphs.h"
#include "ui/widgets/plain_text.h"
#include "ui/window/file_commands.h"
#include "ui/window/model_box.h"
#include "ui/window/recent_files.h"

namespace quantscope {
namespace {

using Step = NextStep::Kind;

bool always() {
  return true;
}

void putOnBar(QToolBar* bar, QAction* action, Glyph glyph, const QString& label, const QString& tip) {
  action->setIcon(iconOf(glyph));
  action->setIconVisibleInMenu(false);
  action->setIconText(label);
  action->setToolTip(asTooltip(tip + " (" + action->shortcut().toString(QKeySequence::NativeText) + ")"));
  bar->addAction(action);
}

void nameStep(QAction* action, const QString& verb, const QString& step) {
  action->setText("&" + (verb + " " + withoutMnemonics(step)).trimmed());
  action->setToolTip(asTooltip(step.isEmpty() ? verb : verb + ": " + step));
}

}  // namespace

Commands::Commands(Document& document, FileCommands& files, const RecentFiles& recent, QMainWindow& window)
    : document_(document), files_(files), window_(window) {
  addFileMenu(recent);
  addEditMenu();
  layerMenu_ = quantscope::layerMenu(document, &window);
  window.menuBar()->addMenu(layerMenu_);
  addPlanMenu();
  addToolBar();
  connect(&document, &Document::planChanged, this, &Commands::update);
  connect(&document.undoStack(), &QUndoStack::indexChanged, this, &Commands::update);
  connect(&document.reviews(), &Reviews::changed, this, &Commands::update);
  connect(&document.jobs(), &Jobs::started, this, &Commands::update);
  connect(&document.jobs(), &Jobs::ended, this, &Commands::update);
  update();
}

QAction* Commands::add(QMenu* menu, const QString& text, const QList<QKeySequence>& keys,
                       const std::function<void()>& act, const Condition& condition) {
  QAction* action = menu->addAction(text, this, [this, act] {
    // Neither a shortcut nor the toolbar takes the focus, which is what ends a field's editing.
    if (auto* field = qobject_cast<QLineEdit*>(window_.focusWidget()); field && field->isModified())
      Q_EMIT field->editingFinished();
    act();
  });
  action->setShortcuts(keys);
  conditions_.emplace_back(action, condition ? condition : [this] { return document_.isOpen(); });
  return action;
}

void Commands::addFileMenu(const RecentFiles& recent) {
  QMenu* menu = window_.menuBar()->addMenu("&File");
  open_ = add(menu, "&Open Model…", {QKeySequence::Open}, [this] { files_.askToOpenModel(); }, always);
  add(
      menu, "Open Model &Folder…", {Qt::CTRL | Qt::ALT | Qt::Key_O}, [this] { files_.askToOpenFolder(); },
      always);
  QMenu* recentMenu = menu->addMenu("Open &Recent");
  connect(recentMenu, &QMenu::aboutToShow, this, [this, recentMenu, &recent] {
    recentMenu->clear();
    for (const QString& path : recent.paths())
      recentMenu->addAction(withoutMnemonics(shown(path.toStdString())), this,
                            [this, path] { files_.open({toPath(path)}); });
    recentMenu->addSeparator();
    recentMenu->addAction("The &Sample", this, [this] { files_.open(bundledSample()); });
  });
  add(menu, "Re&load Model", {Qt::Key_F5}, [this] { document_.reload(); });
  add(menu, "Compare With a Quanti&zed File…", {Qt::CTRL | Qt::Key_K},
      [this] { files_.askForQuantizedFile(); });
  steps_[Step::GiveSamples] = add(menu, "Sa&mples…", {Qt::CTRL | Qt::Key_D},
                                  [this] { (new SamplesDialog(document_, &window_))->open(); });
  // A file that is being verified would be measured in two runtimes.
  add(
      menu, "Run&time and Memory…", {Qt::CTRL | Qt::SHIFT | Qt::Key_R},
      [this] { (new RuntimeDialog(document_, &window_))->open(); },
      [this] { return !document_.exports().isWriting(); });
  menu->addSeparator();
  add(menu, "Open &Plan…", {Qt::CTRL | Qt::SHIFT | Qt::Key_O}, [this] { files_.askToOpenPlan(); });
  add(menu, "&Save Plan", {QKeySequence::Save}, [this] { files_.savePlan(); });
  add(menu, "Save Plan &As…", {Qt::CTRL | Qt::SHIFT | Qt::Key_S}, [this] { files_.askToSavePlan(); });
  menu->addSeparator();
  addExportMenu(menu);
  menu->addSeparator();
  add(menu, "&Quit", {Qt::CTRL | Qt::Key_Q}, [this] { window_.close(); }, always);
}

void Commands::addExportMenu(QMenu* file) {
  // A second export would cancel the first, which nobody means to do.
  const auto unless = [this](JobKind kind) {
    return [this, kind] { return document_.isOpen() && !document_.jobs().isRunning(kind); };
  };
  exportMenu_ = new QMenu(&window_);
  steps_[Step::Export] = add(
      exportMenu_, "&Export Model…", {Qt::CTRL | Qt::Key_E},
      [this] { files_.askToExportModel(Verification::Optional); }, unless(JobKind::Export));
  add(
      exportMenu_, "Export Model &Without Verifying…", {Qt::CTRL | Qt::SHIFT | Qt::Key_E},
      [this] { files_.askToExportModel(Verification::None); }, unless(JobKind::Export));
  for (const auto& [text, kind] : {std::pair{"Export for onnxruntime-&genai…", LayoutKind::Genai},
                                   {"Export for transformers.&js…", LayoutKind::TransformersJs}})
    add(
        exportMenu_, text, {},
        [this, chosen = kind] { files_.askToExportAs(chosen, Verification::Optional); },
        unless(JobKind::Export));
  add(
      exportMenu_, "Export P&DF Report…", {Qt::CTRL | Qt::Key_P}, [this] { files_.askToExportReport("pdf"); },
      unless(JobKind::Report));
  add(
      exportMenu_, "Export &CSV Report…", {Qt::CTRL | Qt::SHIFT | Qt::Key_P},
      [this] { files_.askToExportReport("csv"); }, unless(JobKind::Report));
  add(
      exportMenu_, "Export CSV With E&very Figure…", {},
      [this] { files_.askToExportReport("csv", CsvForm::Whole); }, unless(JobKind::Report));
  file->addActions(exportMenu_->actions());
}

void Commands::addEditMenu() {
  QMenu* menu = window_.menuBar()->addMenu("&Edit");
  QUndoStack& steps = document_.undoStack();
  undo_ =
      add(menu, {}, {QKeySequence::Undo}, [&steps] { steps.undo(); }, [&steps] { return steps.canUndo(); });
  redo_ = add(
      menu, {}, {Qt::CTRL | Qt::SHIFT | Qt::Key_Z, Qt::CTRL | Qt::Key_Y}, [&steps] { steps.redo(); },
      [&steps] { return steps.canRedo(); });
  menu->addSeparator();
  find_ = add(menu, "&Filter Layers", {QKeySequence::Find}, [] {});
  add(
      menu, "&Cancel Jobs", {Qt::CTRL | Qt::Key_Period}, [this] { document_.jobs().cancelAll(); },
      [this] { return !document_.jobs().isIdle(); });
}

void Commands::addPlanMenu() {
  QMenu* menu = window_.menuBar()->addMenu("&Plan");
  suggestions_ = add(
      menu, "Apply All &Suggestions", {Qt::CTRL | Qt::Key_G}, [this] { applyAllSuggestions(document_); },
      [this] { return document_.isOpen() && document_.reviews().hasEverySuggestion(); });
  steps_[Step::SetGoal] = add(menu, "Set the &Goal", {Qt::CTRL | Qt::Key_L}, [] {});
  steps_[Step::Tune] = add(menu, "&Tune to the Goal", {Qt::CTRL | Qt::Key_T}, [this] { tune(); });
  add(menu, "Tune With &More Limits…", {Qt::CTRL | Qt::SHIFT | Qt::Key_T},
      [this] { (new TuneDialog(document_, &window_))->open(); });
  steps_[Step::Evaluate] = add(
      menu, "Run Your &Evaluation", {Qt::CTRL | Qt::Key_R},
      [this] {
        files_.confirmCommand(
            [this, command = document_.plan().judging.command] { document_.studies().evaluate(command); });
      },
      [this] { return !document_.plan().judging.command.empty(); });
  add(menu, "&Reset to the Target's Defaults", {},
      [this] { document_.edit("Reset the plan", planForTarget(document_.plan().target)); });
}

// The dialog shows a command before it is run, which one from a plan file must be.
void Commands::tune() {
  TuneGoal goal = searchFor(document_.plan().goal);
  goal.command = document_.studies().commandOfGoal();
  if (goal.limits.empty() || (goal.limitOn(kCommand) && goal.command.empty())) {
    (new TuneDialog(document_, &window_))->open();
  } else {
    document_.studies().tune(goal);
  }
}

void Commands::addToolBar() {
  QToolBar* bar = window_.addToolBar("Toolbar");
  bar->setMovable(false);
  bar->toggleViewAction()->setVisible(false);
  bar->setIconSize({16, 16});
  bar->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
  putOnBar(bar, open_, Glyph::Open, "Open", "Opens an ONNX model");
  addModelBox(*bar, document_);
  putOnBar(bar, actionFor(Step::GiveSamples), Glyph::Samples, "Samples",
           "Chooses the inputs to calibrate and measure on");
  bar->addSeparator();
  putOnBar(bar, undo_, Glyph::Undo, "Undo", {});
  putOnBar(bar, redo_, Glyph::Redo, "Redo", {});
  bar->addSeparator();
  putOnBar(bar, suggestions_, Glyph::Suggest, "Apply suggestions",
           "Gives every layer that is not pinned its suggestion");
  putOnBar(bar, actionFor(Step::Tune), Glyph::Tune, "Tune", "Searches for the best plan that meets the goal");
  auto* gap = new QWidget;
  gap->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
  bar->addWidget(gap);
  putOnBar(bar, actionFor(Step::Export), Glyph::Export, "Export",
           "Writes the quantized model, then checks and runs it");
  auto* button = qobject_cast<QToolButton*>(bar->widgetForAction(actionFor(Step::Export)));
  button->setMenu(exportMenu_);
  button->setPopupMode(QToolButton::MenuButtonPopup);
}

void Commands::update() {
  for (const auto& [action, condition] : conditions_) action->setEnabled(condition());
  nameStep(undo_, "Undo", document_.undoStack().undoText());
  nameStep(redo_, "Redo", document_.undoStack().redoText());
}

}  // namespace quantscope
