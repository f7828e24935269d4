#include "ui/inspector/judging_form.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <QAbstractItemView>
#include <QComboBox>
#include <QFormLayout>
#include <QHBoxLayout>
#include <QLineEdit>
#include <QPushButton>

#include "core/base/parse.h"
#include "ui/document/studies.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {

JudgingForm::JudgingForm(Document& document)
    : document_(document),
      recognized_(paragraph()),
      task_(new QComboBox),
      headline_(new QComboBox),
      outputs_(new QLineEdit),
      command_(new QLineEdit) {
  task_->setObjectName("task");
  headline_->setObjectName("headline");
  outputs_->setObjectName("judgedOutputs");
  command_->setObjectName("command");
  recognized_->setForegroundRole(QPalette::PlaceholderText);
  task_->addItem("as recognized");
  for (const std::string_view name : taskNames()) task_->addItem(shown(name));
  outputs_->setPlaceholderText("all but caches and states");
  outputs_->setToolTip("Names or patterns with *, with commas between them.");
  command_->setPlaceholderText("python score.py {model}");
  command_->setToolTip(
      asTooltip(shown(kCommand.meaning) + " It is started without a shell, and only when you ask."));
  auto* run = new QPushButton("Run");

  connect(task_, &QComboBox::activated, this, [this](int index) {
    edit("Choose the task", [&](Judging& judging) {
      judging.task = index > 0 ? std::optional(static_cast<TaskKind>(index - 1)) : std::nullopt;
    });
  });
  connect(headline_, &QComboBox::activated, this, [this] {
    edit("Choose the headline",
         [&](Judging& judging) { judging.metric = headline_->currentData().toString().toStdString(); });
  });
  connect(outputs_, &QLineEdit::editingFinished, this, [this] {
    edit("Choose the judged outputs", [&](Judging& judging) {
      judging.outputs.clear();
      for (const QString& glob : outputs_->text().split(',')) {
        if (!glob.trimmed().isEmpty()) judging.outputs.push_back(glob.trimmed().toStdString());
      }
    });
  });
  connect(run, &QPushButton::clicked, this, &JudgingForm::evaluate);
  connect(command_, &QLineEdit::returnPressed, this, &JudgingForm::evaluate);

  auto* own = new QHBoxLayout;
  own->addWidget(command_);
  own->addWidget(run);
  auto* form = new QFormLayout(this);
  form->setContentsMargins({});
  form->setVerticalSpacing(4);
  form->addRow("Task", task_);
  form->addRow("Headline", headline_);
  form->addRow("Outputs", outputs_);
  form->addRow("Your evaluation", own);
  form->addRow(recognized_);
  follow(document, &Document::planChanged);
  follow(document.measurements(), &Measurements::outputsChanged);
}

void JudgingForm::edit(const QString& name, const std::function<void(Judging&)>& change) {
  Plan plan = document_.plan();
  change(plan.judging);
  document_.edit(name, std::move(plan));
}

void JudgingForm::evaluate() {
  const std::string command = command_->text().trimmed().toStdString();
  command_->setModified(false);
  edit("Set the evaluation", [&](Judging& judging) { judging.command = command; });
  if (!command.empty()) document_.studies().evaluate(command);
}

void JudgingForm::refresh() {
  const Judging& judging = document_.plan().judging;
  const auto& preview = document_.measurements().preview().value;
  task_->setCurrentIndex(judging.task ? static_cast<int>(*judging.task) + 1 : 0);
  recognized_->setText(
      preview && preview->notRun.empty() ? "Taken as: " + shown(preview->quality.taskDescription) : "");
  if (!headline_->view()->isVisible()) {
    headline_->clear();
    headline_->addItem("by the task", QString());
    for (const Metric* metric : metricTable()) {
      if (metric->name == judging.metric || (preview && findValue(preview->quality.figures, *metric)))
        headline_->addItem(shown(metric->title), shown(metric->name));
    }
    headline_->setCurrentIndex(std::max(0, headline_->findData(shown(judging.metric))));
  }
  // What is being typed stays.
  if (!outputs_->hasFocus())
    outputs_->setText(QString::fromStdString(fmt::format("{}", fmt::join(judging.outputs, ", "))));
  if (!command_->isModified()) command_->setText(QString::fromStdString(judging.command));
}

}  // namespace quantscope
