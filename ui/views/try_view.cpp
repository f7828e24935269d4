#include "ui/views/try_view.h"

#include <QFileDialog>
#include <QHBoxLayout>
#include <QLineEdit>
#include <QMimeData>
#include <QPointer>
#include <QPushButton>
#include <QVBoxLayout>

#include "core/data/input_roles.h"
#include "core/data/listing.h"
#include "ui/document/diagnoses.h"
#include "ui/views/answer_panel.h"
#include "ui/views/broken_list.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

// A model, a plan or a folder is for the window to open.
std::optional<std::filesystem::path> sampleAmong(const QMimeData& dropped) {
  if (dropped.urls().size() != 1 || !dropped.urls().front().isLocalFile()) return {};
  const std::filesystem::path path = toPath(dropped.urls().front().toLocalFile());
  return isSampleFile(path) && !mentions(path.extension().string(), "json yaml yml") ? std::optional(path)
                                                                                     : std::nullopt;
}

bool takesText(const Model& model) {
  return std::ranges::any_of(
             dataInputs(model.inputs),
             [](const Port& input) { return !isFloat(input.type) && input.type != ElementType::UInt8; }) &&
         (std::ranges::count(model.inputs, ElementType::String, &Port::type) > 0 ||
          companionFile(model.path, "preprocessor_config.json").empty());
}

}  // namespace

TryView::TryView(Document& document)
    : document_(document),
      text_(new QLineEdit),
      second_(new QLineEdit),
      run_(new QPushButton("Try")),
      invitation_(new ElidedLabel),
      subject_(new ElidedLabel),
      summary_(paragraph()),
      expected_(new AnswerPanel("floatAnswer", &Answers::expected)),
      actual_(new AnswerPanel("quantizedAnswer", &Answers::actual)),
      broken_(new BrokenList(document, [this](int64_t sample) { take(sample); })) {
  setObjectName("tryView");
  setAcceptDrops(true);
  text_->setObjectName("tryText");
  second_->setObjectName("trySecond");
  summary_->setObjectName("trySummary");
  second_->setPlaceholderText("The second of the pair");
  invitation_->setText("Drop a picture, a recording or an array here, or pick a sample that broke.");
  subject_->setForegroundRole(QPalette::PlaceholderText);
  auto* open = new QPushButton("Try a file…");
  for (QLineEdit* field : {text_, second_}) {
    field->setAcceptDrops(false);
    connect(field, &QLineEdit::returnPressed, this, &TryView::tryText);
  }
  connect(run_, &QPushButton::clicked, this, &TryView::tryText);
  connect(open, &QPushButton::clicked, this, &TryView::askForFile);

  auto* bar = new QHBoxLayout;
  for (QWidget* part : std::initializer_list<QWidget*>{text_, second_, invitation_}) bar->addWidget(part, 1);
  bar->addWidget(run_);
  bar->addWidget(open);
  auto* both = new QHBoxLayout;
  both->setSpacing(14);
  both->addWidget(expected_, 1);
  both->addWidget(actual_, 1);
  auto* trial = new QVBoxLayout;
  trial->setSpacing(3);
  trial->addLayout(bar);
  trial->addWidget(subject_);
  trial->addWidget(summary_);
  trial->addLayout(both, 1);
  auto* box = new QHBoxLayout(this);
  box->setContentsMargins(8, 6, 0, 2);
  box->setSpacing(12);
  box->addLayout(trial, 8);
  box->addWidget(broken_, 3);
  setBackgroundRole(QPalette::Base);
  setAutoFillBackground(true);

  connect(&document, &Document::workspaceChanged, this, [this] {
    input_.reset();
    answers_ = {};
    problem_.clear();
  });
  connect(&document.diagnoses(), &Diagnoses::fileChanged, this, [this] {
    answers_.plan = nullptr;
    document_.jobs().drop(JobKind::Try);
    document_.jobs().offerTurn(JobKind::Try);
  });
  connect(&document.jobs(), &Jobs::ended, this, [this](JobKind kind) {
    if (kind == JobKind::Try) invalidate();
  });
  follow(document, &Document::planChanged);
  follow(document.measurements(), &Measurements::outputsChanged);
  document.jobs().provide(JobKind::Try, [view = QPointer(this)] {
    if (view && view->isVisible() && view->input_ && !view->answers_.isFor(view->document_.sharedPlan()))
      view->run();
  });
}

void TryView::setShown(bool shown) {
  if (shown) document_.jobs().offerTurn(JobKind::Try);
}

void TryView::dragEnterEvent(QDragEnterEvent* event) {
  if (!sampleAmong(*event->mimeData())) return;
  event->setDropAction(Qt::CopyAction);
  event->accept();
}

void TryView::dropEvent(QDropEvent* event) {
  broken_->selectNone();
  if (const auto path = sampleAmong(*event->mimeData())) take(*path);
  event->setDropAction(Qt::CopyAction);
  event->accept();
}

void TryView::askForFile() {
  auto* dialog = new QFileDialog(this, "Try a File", fromPath(document_.plan().data.samples.parent_path()));
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setFileMode(QFileDialog::ExistingFile);
  connect(dialog, &QFileDialog::accepted, this, [this, dialog] {
    broken_->selectNone();
    take(toPath(dialog->selectedFiles().value(0)));
  });
  dialog->open();
}

void TryView::tryText() {
  std::vector<std::string> texts{text_->text().toStdString()};
  if (second_->isVisible() && !second_->text().isEmpty()) texts.push_back(second_->text().toStdString());
  broken_->selectNone();
  take(texts);
}

void TryView::take(const TryInput& input) {
  input_ = input;
  answers_ = {};
  run();
}

void TryView::run() {
  problem_.clear();
  const ComparedFile* file = document_.diagnoses().compared();
  const auto work = [view = QPointer(this), workspace = document_.workspace(), plan = document_.sharedPlan(),
                     model = file ? file->model : nullptr, input = *input_](const Job& job) {
    const auto post = [&](const Measured<Answers>& answers, const std::string& problem) {
      job.post([=] {
        if (!view) return;
        view->answers_ = answers;
        view->problem_ = problem;
        if (!problem.empty()) view->input_.reset();
        view->invalidate();
      });
    };
    const auto onPartial = [&](const Answers& partial) { post(measured(partial, nullptr), ""); };
    try {
      post(measured(tryOut(*workspace, {*plan, model}, input, job.progress, onPartial), plan), "");
    } catch (const Error& error) {
      post({}, error.what());
    }
  };
  document_.jobs().start(JobKind::Try, "Trying both models", work);
  invalidate();
}

void TryView::showFields() {
  const auto& preview = document_.measurements().preview().value;
  const TaskKind task = preview ? preview->quality.task : TaskKind::Other;
  const bool hasText = takesText(document_.model());
  text_->setVisible(hasText);
  run_->setVisible(hasText);
  invitation_->setVisible(!hasText);
  second_->setVisible(hasText && (task == TaskKind::Reranker || task == TaskKind::AnswerSpan ||
                                  document_.plan().data.textColumns.size() > 1));
  text_->setPlaceholderText(task == TaskKind::LanguageModel ? "Type the start of a text, and press Enter"
                                                            : "Type a sentence, and press Enter");
}

void TryView::refresh() {
  showFields();
  const auto& answers = answers_.value;
  const bool isRunning = document_.jobs().isRunning(JobKind::Try);
  const bool isCurrent = answers_.isFor(document_.sharedPlan());
  const ComparedFile* file = document_.diagnoses().compared();
  expected_->showAnswers("Float model", answers);
  actual_->showAnswers(file ? shown(file->model->path.filename().string()) : "This plan", answers);
  subject_->setWholeText(
      answers ? shown(answers->name + (answers->context.empty() ? "" : " · " + answers->context)) : "");
  summary_->setText(!problem_.empty() ? "✗ " + shownLines(problem_)
                    : isCurrent       ? shown(describeDifference(*answers))
                    : !input_         ? ""
                    : answers_.plan   ? "Of an earlier plan."
                    : isRunning       ? "Running both models…"
                                      : "Stopped before the end.");
  setStale(summary_, !isCurrent && problem_.empty());
}

}  // namespace quantscope
