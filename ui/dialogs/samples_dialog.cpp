#include "ui/dialogs/samples_dialog.h"

#include <fmt/ranges.h>

#include <QDialogButtonBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QPointer>
#include <QProgressBar>
#include <QPushButton>
#include <QScreen>

#include "core/base/python.h"
#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/data/listing.h"
#include "core/data/thumbnails.h"
#include "core/project/model_data.h"
#include "ui/dialogs/fields.h"
#include "ui/dialogs/image_options.h"
#include "ui/dialogs/thumbnail_view.h"
#include "ui/document/document.h"
#include "ui/inspector/facts_pane.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr int kTypingPauseMs = 250;
constexpr int kProgressPollMs = 100;
constexpr size_t kMostInputsListed = 4;
constexpr int64_t kThumbnailCount = 4;
// Labels are chosen through it too.
QString sampleFilter() {
  return QString::fromStdString(
      fmt::format("Samples (*.{} *.yaml *.yml *.json);;All files (*)", fmt::join(sampleExtensions(), " *.")));
}

QString textOf(int64_t amount) {
  return amount > 0 ? QString::number(amount) : QString();
}

QString textOf(const std::map<std::string, Shape>& shapes) {
  QStringList entries;
  for (const auto& [input, shape] : shapes) entries << QString::fromStdString(input + "=" + spelled(shape));
  return entries.join("; ");
}

QString listInputs(const std::vector<Port>& inputs) {
  std::vector<Port> listed = dataInputs(inputs);
  const size_t wanted = listed.size();
  listed.resize(std::min(wanted, kMostInputsListed));
  QString text = describePorts(listed);
  if (wanted > listed.size()) text += "\n… of " + QString::number(inputs.size()) + " in all";
  if (const size_t others = inputs.size() - wanted; others > 0)
    text += "\n" + shown("and " + counted(static_cast<int64_t>(others), "input") + " that can be filled in");
  return text;
}

}  // namespace

SamplesDialog::SamplesDialog(Document& document, QWidget* parent)
    : QDialog(parent),
      document_(document),
      images_(new ImageOptions),
      text_(new QGroupBox("Text")),
      recordings_(new QGroupBox("Recordings")),
      interpreter_(new QWidget),
      thumbnails_(new ThumbnailView),
      message_(paragraph()),
      progress_(new QProgressBar),
      formerPython_(chosenPython()) {
  setAttribute(Qt::WA_DeleteOnClose);
  setWindowTitle("Samples");
  setMinimumWidth(92 * fontMetrics().horizontalAdvance('0'));
  message_->setObjectName("samplesMessage");
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
  connect(buttons, &QDialogButtonBox::accepted, this, &SamplesDialog::accept);
  connect(buttons, &QDialogButtonBox::rejected, this, &SamplesDialog::reject);
  auto* box = new QVBoxLayout(this);
  box->setSpacing(10);
  box->addLayout(makeFields());
  addKindSettings(*box);
  box->addWidget(thumbnails_);
  box->addWidget(message_);
  box->addWidget(progress_);
  box->addStretch();
  box->addWidget(buttons);

  typingPause_.setSingleShot(true);
  typingPause_.setInterval(kTypingPauseMs);
  connect(&typingPause_, &QTimer::timeout, this, &SamplesDialog::look);
  for (const QLineEdit* field : {samples_, evaluation_, shapes_, textColumn_, sequenceLength_, sampleRate_})
    connect(field, &QLineEdit::textChanged, &typingPause_, qOverload<>(&QTimer::start));
  // Not while it is typed, since half a path may be another program.
  connect(python_, &QLineEdit::editingFinished, &typingPause_, [this] {
    choosePython(toPath(python_->text().trimmed()));
    typingPause_.start();
  });
  connect(&progressPoll_, &QTimer::timeout, this, &SamplesDialog::showProgress);
  progressPoll_.start(kProgressPollMs);
  connect(images_, &ImageOptions::changed, &typingPause_, qOverload<>(&QTimer::start));
  connect(&document.jobs(), &Jobs::ended, this,
          [this](JobKind kind, Outcome outcome, const std::string& failure) {
            if (kind != JobKind::Samples) return;
            if (outcome == Outcome::Done) QDialog::accept();
            if (outcome == Outcome::Failed)
              Q_EMIT document_.noticeWithdrawn(Notice::Topic::Samples);  // once is enough
            tell(outcome == Outcome::Failed ? "✗ " + shownLines(failure) : "");
          });
  progress_->hide();
  showKind(std::nullopt);
  setSettings(document.plan().data);
  samples_->setFocus();
}

QLayout* SamplesDialog::makeFields() {
  auto* grid = new QGridLayout;
  grid->setVerticalSpacing(5);
  grid->addWidget(plainLabel("The model takes"), 0, 0, Qt::AlignTop);
  grid->addWidget(paragraph(listInputs(document_.model().inputs)), 0, 1, 1, 3);
  samples_ = addPath(*grid, "Samples", "text, images, recordings or arrays; none: synthetic inputs", true);
  samples_->setToolTip("Used to calibrate and to search.");
  evaluation_ = addPath(*grid, "Evaluation", "only to measure; none: the samples above", true);
  labels_ =
      addPath(*grid, "Labels", "of the evaluation samples: classes, numbers, texts or boxes; optional", true);
  limit_ = addField(*grid, "Sample limit", "all; or at most this many of each path, spread evenly");
  evaluationLimit_ = addField(*grid, "Evaluation limit", "the sample limit; or another for evaluation alone");
  shapes_ = addField(*grid, "Input shapes", "for open dimensions, as in x=1x3x224x224; mask=1x128");
  grid->setColumnStretch(1, 1);
  return grid;
}

void SamplesDialog::addKindSettings(QLayout& layout) {
  auto* text = new QGridLayout(text_);
  textColumn_ =
      addField(*text, "Text column", "found by its heading; or a name, or two for pairs: premise,hypothesis");
  sequenceLength_ = addField(*text, "Sequence length",
                             "in tokens: 256 for a passage, and the model's limit for a sentence");
  sampleRate_ =
      addField(*new QGridLayout(recordings_), "Sample rate", "in Hz: the feature extractor's, or 16000");
  auto* interpreter = new QGridLayout(interpreter_);
  interpreter->setContentsMargins({});
  python_ = addPath(*interpreter, "Python", fromPath(pythonInterpreter()), false);
  python_->setToolTip("The interpreter that has the model's tokenizer or processor. It is remembered.");
  python_->setText(fromPath(formerPython_));
  for (QWidget* part : {static_cast<QWidget*>(images_), text_, recordings_, interpreter_})
    layout.addWidget(part);
}

QLineEdit* SamplesDialog::addPath(QGridLayout& grid, const QString& name, const QString& placeholder,
                                  bool mayBeFolder) {
  const int row = grid.rowCount();
  auto* field = new QLineEdit;
  field->setAccessibleName(name);
  field->setPlaceholderText(placeholder);
  field->setClearButtonEnabled(true);
  grid.addWidget(plainLabel(name), row, 0);
  grid.addWidget(field, row, 1);
  for (const bool forFolder : {false, true}) {
    if (forFolder && !mayBeFolder) break;
    auto* button = new QPushButton(forFolder ? "Folder…" : "File…");
    button->setAutoDefault(false);
    connect(button, &QPushButton::clicked, this, [this, field, forFolder] { browse(field, forFolder); });
    grid.addWidget(button, row, forFolder ? 3 : 2);
  }
  return field;
}

void SamplesDialog::browse(QLineEdit* field, bool forFolder) {
  const QString near = field->text().isEmpty() ? fromPath(document_.model().path) : field->text();
  browseInto(field, forFolder, QFileInfo(near).absolutePath(),
             forFolder || field == python_ ? "" : sampleFilter());
}

void SamplesDialog::setSettings(const DataSettings& settings) {
  samples_->setText(fromPath(settings.samples));
  evaluation_->setText(fromPath(settings.evaluation));
  labels_->setText(fromPath(settings.labels));
  shapes_->setText(textOf(settings.inputShapes));
  limit_->setText(textOf(settings.maxSamples));
  evaluationLimit_->setText(textOf(settings.maxEvaluationSamples));
  textColumn_->setText(QString::fromStdString(spelledColumns(settings.textColumns)));
  sequenceLength_->setText(textOf(settings.sequenceLength));
  sampleRate_->setText(textOf(settings.sampleRate));
  images_->setSettings(settings.images);
}

DataSettings SamplesDialog::settings() const {
  DataSettings result{toPath(samples_->text()),
                      toPath(evaluation_->text()),
                      toPath(labels_->text()),
                      {},
                      images_->settings()};
  readField(limit_, result.maxSamples, parseSampleLimit);
  readField(evaluationLimit_, result.maxEvaluationSamples, parseSampleLimit);
  readField(textColumn_, result.textColumns, parseTextColumns);
  readField(sequenceLength_, result.sequenceLength, parseSequenceLength);
  readField(sampleRate_, result.sampleRate, parseSampleRate);
  for (const QString& entry : shapes_->text().split(';')) {
    if (!entry.trimmed().isEmpty()) result.inputShapes.insert(parseInputShape(entry.trimmed().toStdString()));
  }
  return result;
}

void SamplesDialog::look() {
  DataSettings chosen;
  try {
    chosen = settings();
  } catch (const InputError&) {
    return;  // still being typed; OK will name the mistake
  }
  if (chosen.samples.empty()) chosen.samples = chosen.evaluation;
  document_.jobs().start(
      JobKind::Thumbnail, "Looking at the samples",
      [dialog = QPointer(this), chosen, model = document_.workspace()->sharedModel()](const Job& job) {
        const auto post = [&](const std::function<void(SamplesDialog&)>& show) {
          job.post([dialog, show] {
            if (dialog) show(*dialog);
          });
        };
        std::optional<DataKind> kind;
        Thumbnails thumbnails;
        std::string problem;
        try {
          const std::shared_ptr<const Model> entrance = entranceOf(model, job.progress);
          kind = kindOfData(chosen.samples, chosen, *entrance, job.progress);
          post([kind](SamplesDialog& self) { self.showKind(kind); });
          if (kind != DataKind::Arrays && kind != DataKind::Tables)
            thumbnails = thumbnailsOf(chosen, *entrance, kThumbnailCount, job.progress);
        } catch (const InputError& error) {
          if (kind) problem = error.what();  // a path without a kind is likewise still being typed
        }
        post([=](SamplesDialog& self) {
          self.thumbnails_->setThumbnails(thumbnails, shownLines(problem));
          self.showKind(kind);
        });
      });
}

void SamplesDialog::showKind(std::optional<DataKind> kind) {
  images_->setVisible(kind == DataKind::Images);
  text_->setVisible(kind == DataKind::Text);
  recordings_->setVisible(kind == DataKind::Recordings);
  interpreter_->setVisible(kind && kind != DataKind::Arrays && kind != DataKind::Tables);
  tell(message_->text());
}

void SamplesDialog::showProgress() {
  const Jobs& jobs = document_.jobs();
  const std::optional<Activity> activity = jobs.isRunning(JobKind::Samples) ? jobs.activity() : std::nullopt;
  progress_->setVisible(activity.has_value());
  if (!activity) return;
  constexpr int kSteps = 1000;
  progress_->setRange(0, activity->total > 0 ? kSteps : 0);
  if (activity->total > 0) progress_->setValue(static_cast<int>(kSteps * activity->done / activity->total));
  tell(shown(activity->stage) + "…");
}

void SamplesDialog::tell(const QString& message) {
  message_->setText(message);
  if (!isVisible()) return;
  layout()->activate();
  resize(width(), heightForWidth(width()));
  const QRect room = screen()->availableGeometry();
  if (const int below = frameGeometry().bottom() - room.bottom(); below > 0)
    move(x(), std::max(room.top(), y() - below));
}

void SamplesDialog::accept() {
  try {
    const DataSettings chosen = settings();
    tell("Checking the samples…");
    choosePython(toPath(python_->text().trimmed()));
    document_.setData(chosen);
  } catch (const InputError& error) {
    tell("✗ " + shownLines(error.what()));
  }
}

void SamplesDialog::reject() {
  document_.jobs().drop(JobKind::Samples);
  document_.jobs().drop(JobKind::Thumbnail);
  choosePython(formerPython_);
  QDialog::reject();
}

}  // namespace quantscope
