#include "ui/dialogs/samples_dialog.h"

#include <QDialogButtonBox>
#include <QFileDialog>
#include <QGridLayout>
#include <QLineEdit>
#include <QPointer>
#include <QPushButton>

#include "core/data/thumbnail.h"
#include "ui/dialogs/image_options.h"
#include "ui/document/document.h"
#include "ui/panes/facts_pane.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr int kTypingPauseMs = 250;
constexpr size_t kMostInputsListed = 6;

QString textOf(const std::map<std::string, Shape>& shapes) {
  QStringList entries;
  for (const auto& [input, shape] : shapes) entries << QString::fromStdString(input + "=" + spelled(shape));
  return entries.join("; ");
}

QString listInputs(std::vector<Port> inputs) {
  const size_t all = inputs.size();
  inputs.resize(std::min(all, kMostInputsListed));
  return describePorts(inputs) +
         (all > inputs.size() ? "\n… the Model tab lists all " + QString::number(all) : "");
}

}  // namespace

SamplesDialog::SamplesDialog(Document& document, QWidget* parent)
    : QDialog(parent), document_(document), images_(new ImageOptions), message_(paragraph()) {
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
  box->addWidget(images_);
  box->addWidget(message_);
  box->addStretch();
  box->addWidget(buttons);

  typingPause_.setSingleShot(true);
  typingPause_.setInterval(kTypingPauseMs);
  connect(&typingPause_, &QTimer::timeout, this, &SamplesDialog::loadThumbnail);
  connect(samples_, &QLineEdit::textChanged, &typingPause_, qOverload<>(&QTimer::start));
  connect(images_, &ImageOptions::changed, &typingPause_, qOverload<>(&QTimer::start));
  connect(&document.jobs(), &Jobs::ended, this,
          [this](JobKind kind, Outcome outcome, const std::string& failure) {
            if (kind != JobKind::Samples) return;
            if (outcome == Outcome::Done) QDialog::accept();
            tell(outcome == Outcome::Failed ? "✗ " + shownLines(failure) : "");
          });
  setSettings(document.plan().data);
  samples_->setFocus();
}

QLayout* SamplesDialog::makeFields() {
  auto* grid = new QGridLayout;
  grid->setVerticalSpacing(5);
  grid->addWidget(plainLabel("The model takes"), 0, 0, Qt::AlignTop);
  grid->addWidget(paragraph(listInputs(document_.model().inputs)), 0, 1, 1, 3);
  samples_ = addPath(*grid, "Samples", ".npz, .npy, .csv or a folder; none: synthetic inputs", true);
  samples_->setToolTip("Used to calibrate and to search.");
  evaluation_ = addPath(*grid, "Evaluation", "only to measure; none: the samples above", true);
  labels_ = addPath(*grid, "Labels", "of the evaluation samples, for accuracy; optional", false);
  shapes_ = new QLineEdit;
  shapes_->setAccessibleName("Input shapes");
  shapes_->setPlaceholderText("for open dimensions, as in x=1x3x224x224; mask=1x128");
  const int row = grid->rowCount();
  grid->addWidget(plainLabel("Input shapes"), row, 0);
  grid->addWidget(shapes_, row, 1, 1, 3);
  grid->setColumnStretch(1, 1);
  return grid;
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
  auto* dialog =
      new QFileDialog(this, field->accessibleName(), QFileInfo(near).absolutePath(),
                      forFolder ? "" : "Arrays and tables (*.npz *.npy *.csv *.tsv *.txt);;All files (*)");
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setFileMode(forFolder ? QFileDialog::Directory : QFileDialog::ExistingFile);
  connect(dialog, &QFileDialog::accepted, field,
          [dialog, field] { field->setText(dialog->selectedFiles().value(0)); });
  dialog->open();
}

void SamplesDialog::setSettings(const DataSettings& settings) {
  samples_->setText(fromPath(settings.samples));
  evaluation_->setText(fromPath(settings.evaluation));
  labels_->setText(fromPath(settings.labels));
  shapes_->setText(textOf(settings.inputShapes));
  images_->setSettings(settings.images);
}

DataSettings SamplesDialog::settings() const {
  DataSettings result{toPath(samples_->text()),
                      toPath(evaluation_->text()),
                      toPath(labels_->text()),
                      {},
                      images_->settings()};
  for (const QString& entry : shapes_->text().split(';')) {
    if (!entry.trimmed().isEmpty()) result.inputShapes.insert(parseInputShape(entry.trimmed().toStdString()));
  }
  return result;
}

void SamplesDialog::loadThumbnail() {
  DataSettings chosen;
  try {
    chosen = settings();
  } catch (const InputError&) {
    return;  // still being typed; OK will name the mistake
  }
  document_.jobs().start(
      JobKind::Thumbnail, "Reading an image",
      [options = QPointer(images_), chosen, inputs = document_.model().inputs](const Job& job) {
        QImage image;
        try {
          if (!chosen.samples.empty()) image = firstImageAsFed(chosen, inputs);
        } catch (const InputError&) {
          image = {};  // likewise
        }
        job.post([options, image] {
          if (options) options->setThumbnail(image);
        });
      });
}

void SamplesDialog::tell(const QString& message) {
  message_->setText(message);
  resize(width(), std::max(height(), heightForWidth(width())));
}

void SamplesDialog::accept() {
  try {
    const DataSettings chosen = settings();
    tell("Checking the samples…");
    document_.setData(chosen);
  } catch (const InputError& error) {
    tell("✗ " + shownLines(error.what()));
  }
}

void SamplesDialog::reject() {
  document_.jobs().drop(JobKind::Samples);
  QDialog::reject();
}

}  // namespace quantscope
