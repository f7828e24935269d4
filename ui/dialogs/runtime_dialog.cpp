#include "ui/dialogs/runtime_dialog.h"

#include <QComboBox>
#include <QDialogButtonBox>
#include <QPointer>
#include <QProcess>
#include <QPushButton>

#include "core/base/memory_budget.h"
#include "core/base/python.h"
#include "core/base/units.h"
#include "ui/dialogs/fields.h"
#include "ui/document/document.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

// As QProcess::splitCommand() reads them.
QString textOf(const std::map<std::string, std::string>& options) {
  QStringList entries;
  for (const auto& [key, value] : options) {
    const QString entry = QString::fromStdString(key + "=" + value).replace('"', R"(""")");
    entries << (entry.contains(' ') ? '"' + entry + '"' : entry);
  }
  return entries.join(' ');
}

}  // namespace

RuntimeDialog::RuntimeDialog(Document& document, QWidget* parent)
    : QDialog(parent), document_(document), provider_(new QComboBox), finding_(paragraph()) {
  setAttribute(Qt::WA_DeleteOnClose);
  setWindowTitle("Runtime and Memory");
  setMinimumWidth(640);
  auto* grid = new QGridLayout;
  library_ = addPath(*grid, "ONNX Runtime", "The one that Quantscope carries");
  library_->setToolTip("A libonnxruntime.so, or a Python environment that holds one.");
  provider_->setEditable(true);
  provider_->setAccessibleName("Provider");
  provider_->setToolTip("One of the runtime's execution providers, or the path of a plug-in's library.");
  provider_->lineEdit()->setPlaceholderText("CPU");
  const int row = grid->rowCount();
  grid->addWidget(plainLabel("Provider"), row, 0);
  grid->addWidget(provider_, row, 1, 1, -1);
  options_ = addField(*grid, "Provider options", "KEY=VALUE, with spaces between them");
  python_ = addPath(*grid, "Python", fromPath(pythonInterpreter()));
  python_->setToolTip(
      "Exports for openvino and npu are handed to the openvino and onnxruntime-qnn packages there.");
  memory_ = addField(*grid, "Memory budget", shown(formatBytes(MemoryBudget::usualLimit())));
  memory_->setToolTip("For caches and sessions. A model over a third of it runs in parts, and is not timed.");
  if (const int64_t limit = MemoryBudget::shared().limit(); limit != MemoryBudget::usualLimit())
    memory_->setText(shown(formatBytes(limit)));
  grid->setColumnStretch(1, 1);

  const RuntimeChoice current = Runtime::currentChoice();
  library_->setText(fromPath(current.library));
  provider_->setEditText(QString::fromStdString(current.provider));
  options_->setText(textOf(current.options));
  python_->setText(fromPath(chosenPython()));
  connect(library_, &QLineEdit::editingFinished, this, &RuntimeDialog::listProviders);

  QLabel* note = paragraph(
      "The preview and the verification run on this provider. Calibration stays on the CPU, so an export "
      "does "
      "not depend on it.");
  note->setForegroundRole(QPalette::PlaceholderText);
  finding_->setObjectName("finding");
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
  connect(buttons, &QDialogButtonBox::accepted, this, &RuntimeDialog::accept);
  connect(buttons, &QDialogButtonBox::rejected, this, &RuntimeDialog::reject);
  auto* box = new QVBoxLayout(this);
  box->setSpacing(12);
  box->addLayout(grid);
  box->addWidget(note);
  box->addWidget(finding_, 1, Qt::AlignTop);
  box->addWidget(buttons);
  finding_->setMinimumHeight(3 * fontMetrics().lineSpacing());
  listProviders();
}

QLineEdit* RuntimeDialog::addPath(QGridLayout& grid, const QString& name, const QString& placeholder) {
  QLineEdit* field = addField(grid, name, placeholder);
  const int row = grid.rowCount() - 1;
  grid.addWidget(field, row, 1);
  for (const bool forFolder : {false, true}) {
    auto* button = new QPushButton(forFolder ? "Folder…" : "File…");
    button->setAutoDefault(false);
    grid.addWidget(button, row, forFolder ? 3 : 2);
    connect(button, &QPushButton::clicked, this, [=] { browseInto(field, forFolder, field->text()); });
  }
  return field;
}

RuntimeChoice RuntimeDialog::choice() const {
  RuntimeChoice result{toPath(library_->text().trimmed()), provider_->currentText().trimmed().toStdString()};
  for (const QString& entry : QProcess::splitCommand(options_->text())) {
    const auto [key, value] = parseProviderOption(entry.toStdString());
    result.options[key] = value;
  }
  return result;
}

void RuntimeDialog::listProviders() {
  if (accepting_ || !(isVisible() || finding_->text().isEmpty())) return;
  load({toPath(library_->text().trimmed())}, [this](const Runtime& runtime) {
    const QString typed = provider_->currentText();
    provider_->clear();
    for (const std::string& name : runtime.providers()) provider_->addItem(shown(name));
    provider_->setEditText(typed);
    finding_->setText("✓ " + shown(runtime.info().name + " " + runtime.info().version));
  });
}

void RuntimeDialog::load(const RuntimeChoice& wanted, const std::function<void(const Runtime&)>& onLoaded) {
  finding_->setText("Loading…");
  document_.jobs().start(JobKind::Runtime, "Loading the runtime",
                         [self = QPointer(this), wanted, onLoaded](const Job& job) {
                           try {
                             job.post([self, onLoaded, runtime = Runtime(wanted)] {
                               if (self) onLoaded(runtime);
                             });
                           } catch (const Error& error) {
                             job.post([self, problem = std::string(error.what())] {
                               if (!self) return;
                               self->finding_->setText("✗ " + shown(problem));
                               self->accepting_ = false;
                             });
                           }
                         });
}

void RuntimeDialog::accept() {
  try {
    const RuntimeChoice wanted = choice();
    int64_t memory = MemoryBudget::usualLimit();
    readField(memory_, memory, parseMemoryBudget);
    accepting_ = true;
    load(wanted, [this, memory](const Runtime& runtime) {
      document_.setMemoryBudget(memory);
      choosePython(toPath(python_->text().trimmed()));
      if (runtime.choice() != Runtime::currentChoice()) document_.adoptRuntime(runtime);
      QDialog::accept();
    });
  } catch (const InputError& error) {
    document_.jobs().drop(JobKind::Runtime);
    finding_->setText("✗ " + shown(error.what()));
  }
}

void RuntimeDialog::reject() {
  document_.jobs().drop(JobKind::Runtime);
  QDialog::reject();
}

}  // namespace quantscope
