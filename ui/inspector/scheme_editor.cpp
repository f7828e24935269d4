#include "ui/inspector/scheme_editor.h"

#include <QAbstractItemView>
#include <QCheckBox>
#include <QComboBox>
#include <QGridLayout>
#include <QInputDialog>
#include <QStandardItemModel>
#include <QVBoxLayout>
#include <algorithm>

#include "core/backend/backend.h"
#include "core/plan/target.h"
#include "ui/document/document.h"
#include "ui/widgets/fold.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr const char* kDefault = "default";
constexpr const char* kOther = "Other…";

template <auto kMember>
std::string readSetting(const Scheme& scheme) {
  return nameOf(scheme.*kMember);
}

template <auto kMember, auto kParse>
void writeSetting(Scheme& scheme, const std::string& value, const Scheme& /*defaults*/) {
  scheme.*kMember = kParse(value);
}

template <auto kMember>
std::string readRange(const Scheme& scheme) {
  return scheme.*kMember ? nameOf(*(scheme.*kMember)) : kDefault;
}

template <auto kMember>
void writeRange(Scheme& scheme, const std::string& value, const Scheme& /*defaults*/) {
  scheme.*kMember = value == kDefault ? std::nullopt : std::optional(parseRangeMethod(value));
}

void writeFormat(Scheme& scheme, const std::string& value, const Scheme& defaults) {
  changeFormat(scheme, parseFormat(value), defaults);
}

// What "default" or "auto" comes to for this scheme; empty for any other value.
std::string resolved(const QString& label, const QString& value, const Scheme& scheme, bool hasSamples) {
  if (value != kDefault && value != "auto") return {};
  if (label == "Range") return nameOf(scheme.weightRange());
  if (label == "Symmetry") return scheme.isSymmetric() ? "sym." : "asym.";
  if (label == "Rounding") return nameOf(hasSamples ? Rounding::Gptq : Rounding::Nearest);
  return nameOf(scheme.rangeForActivations());
}

template <class Enum>
QStringList namesUpTo(Enum last) {
  QStringList names;
  for (int value = 0; value <= static_cast<int>(last); ++value)
    names << shown(nameOf(static_cast<Enum>(value)));
  return names;
}

}  // namespace

struct SchemeEditor::Setting {
  QString label;
  QString noun;  // follows the value in the name of an undo step
  QString meaning;
  QStringList values;
  QString example;  // of a value that is not listed, if there are any
  std::string (*read)(const Scheme&);
  void (*write)(Scheme&, const std::string& value, const Scheme& defaults);  // throws InputError
};

const std::vector<SchemeEditor::Setting>& SchemeEditor::settings() {
  static const QStringList kRanges{kDefault,          "minmax",           "mse",
                                   "percentile:99.9", "percentile:99.99", "entropy"};
  static const std::vector<Setting> kSettings{
      {"Format", "", "How each weight is stored.", namesUpTo(Format::Float), "", readSetting<&Scheme::format>,
       writeFormat},
      {"Scales",
       " scales",
       "One scale for each output channel, for the whole tensor, or for each block of weights. Finer scales "
       "cost bytes and lower the error.",
       {"channel", "tensor", "block:16", "block:32", "block:64", "block:128"},
       "block:48",
       readSetting<&Scheme::granularity>,
       writeSetting<&Scheme::granularity, parseGranularity>},
      {"Range", " range",
       "How the interval that the grid covers is chosen. The default is minmax, and mse below 8 bits.",
       kRanges, "percentile:99.5", readRange<&Scheme::range>, writeRange<&Scheme::range>},
      {"Symmetry", " symmetry",
       "An asymmetric grid has a zero point and suits one-sided weights. By default, only unsigned formats "
       "are "
       "asymmetric.",
       namesUpTo(Symmetry::Asymmetric), "", readSetting<&Scheme::symmetry>,
       writeSetting<&Scheme::symmetry, parseSymmetry>},
      {"Activations", " activations",
       "The type of the layer's inputs at run time. Integers need samples to calibrate, and can run faster.",
       namesUpTo(Activations::Int16), "", readSetting<&Scheme::activations>,
       writeSetting<&Scheme::activations, parseActivations>},
      {"Act. range", " activation range",
       "How the activations' interval is chosen from the samples. By default as the weights' range, else "
       "minmax.",
       kRanges + QStringList{"moving-average:0.9"}, "percentile:99.999", readRange<&Scheme::activationRange>,
       writeRange<&Scheme::activationRange>},
      {"Rounding", " rounding",
       "gptq uses the samples to make up for each rounding error with the weights that follow. It helps most "
       "below 8 bits. auto is gptq once there are real samples.",
       namesUpTo(Rounding::Automatic), "", readSetting<&Scheme::rounding>,
       writeSetting<&Scheme::rounding, parseRounding>},
  };
  return kSettings;
}

SchemeEditor::SchemeEditor(Document& document, Edit edit)
    : document_(document),
      edit_(std::move(edit)),
      reducedRange_(new QCheckBox("Use 7 of 8 bits")),
      options_(new QVBoxLayout) {
  auto* common = new QGridLayout;
  auto* rare = new QGridLayout;
  for (const Setting& setting : settings()) {
    QComboBox* box = boxes_.emplace_back(new QComboBox);
    box->setAccessibleName(setting.label);
    box->setPlaceholderText("mixed");
    box->setMaxVisibleItems(20);
    box->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    box->setToolTip(asTooltip(setting.meaning));
    box->view()->setMinimumWidth(fontMetrics().horizontalAdvance("moving-average:0.99") + 30);
    connect(box, &QComboBox::activated, this, [this, box, &setting](int row) {
      const QString value = box->property("values").toStringList().value(row);
      value == kOther ? askForValue(setting) : choose(setting, value);
    });
    QGridLayout* grid =
        setting.label.contains("range", Qt::CaseInsensitive) || setting.label == "Symmetry" ? rare : common;
    const int cell = grid->count() / 2;
    grid->setVerticalSpacing(3);
    grid->setHorizontalSpacing(6);
    grid->addWidget(faintLabel(setting.label), cell / 2, cell % 2 * 2);
    grid->addWidget(box, cell / 2, cell % 2 * 2 + 1);
    grid->setColumnStretch(cell % 2 * 2 + 1, 1);
  }
  reducedRange_->setToolTip(asTooltip(
      "Reduced range: 8-bit weights use 7 bits, which keeps x86 processors without VNNI from saturating."));
  connect(reducedRange_, &QCheckBox::clicked, this, [this](bool reduced) {
    edit_(reduced ? "reduced range" : "full range",
          [reduced](Scheme& scheme) { scheme.reducedRange = reduced; });
  });
  options_->setContentsMargins({});
  options_->setSpacing(3);
  options_->addLayout(rare);
  options_->addWidget(reducedRange_);
  auto* more = new QWidget;
  more->setLayout(options_);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins({});
  column->setSpacing(2);
  column->addLayout(common);
  column->addWidget(folded("More settings", more));
}

void SchemeEditor::addOption(QWidget* option) {
  options_->addWidget(option);
}

void SchemeEditor::choose(const Setting& setting, const QString& value) {
  try {
    edit_(value + setting.noun,
          [&](Scheme& scheme) { setting.write(scheme, value.toStdString(), document_.plan().defaults); });
  } catch (const InputError& error) {
    document_.notify({Notice::Topic::Figures, Notice::Severity::Error, error.what()});
  }
}

void SchemeEditor::askForValue(const Setting& setting) {
  showSchemes(std::vector(shown_));  // so that the box does not rest on "Other"
  auto* dialog = new QInputDialog(this);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setWindowTitle(setting.label);
  dialog->setLabelText("Write the setting, for example " + setting.example);
  dialog->setTextValue(setting.example);
  connect(dialog, &QInputDialog::textValueSelected, this,
          [this, &setting](const QString& value) { choose(setting, value); });
  dialog->open();
}

void SchemeEditor::showSchemes(const std::vector<Scheme>& schemes) {
  shown_ = schemes;
  for (size_t index = 0; index < boxes_.size(); ++index)
    showSetting(settings()[index], *boxes_[index], schemes);
  reducedRange_->setChecked(std::ranges::all_of(schemes, &Scheme::reducedRange));
}

void SchemeEditor::showSetting(const Setting& setting, QComboBox& box, const std::vector<Scheme>& schemes) {
  const std::string first = setting.read(schemes.front());
  const bool agreed =
      std::ranges::all_of(schemes, [&](const Scheme& each) { return setting.read(each) == first; });
  QStringList values = setting.values;
  if (!values.contains(shown(first))) values << shown(first);
  if (!setting.example.isEmpty()) values << kOther;
  if (box.property("values") != values) {
    box.setProperty("values", values);
    box.clear();
    box.addItems(values);
  }
  const Target& target = findTarget(document_.plan().target);
  for (int row = 0; row < setting.values.size(); ++row) {
    Scheme changed = schemes.front();
    setting.write(changed, values[row].toStdString(), document_.plan().defaults);
    const bool allowed = setting.read(constrain(changed, target)) == setting.read(changed);
    QStandardItem* item = qobject_cast<QStandardItemModel*>(box.model())->item(row);
    const std::string meant =
        resolved(setting.label, values[row], changed, !document_.workspace()->data().calibration->synthetic);
    if (!meant.empty()) item->setText(shown(meant) + " (auto)");
    item->setEnabled(allowed);
    item->setToolTip(allowed ? QString() : asTooltip(shown(backendOf(target).limits.reason)));
  }
  box.setCurrentIndex(agreed ? static_cast<int>(values.indexOf(shown(first))) : -1);
}

}  // namespace quantscope
