#include "ui/dialogs/image_options.h"

#include <QCheckBox>
#include <QComboBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QPushButton>

#include "ui/dialogs/fields.h"
#include "ui/widgets/labels.h"

namespace quantscope {
namespace {

QString textOf(std::optional<ImageSize> size) {
  return size ? QString::fromStdString(spelled(*size)) : QString();
}

QString textOf(const std::vector<float>& values) {
  QStringList parts;
  for (const float value : values) parts << QString::number(value, 'g', 7);
  return parts.join(',');
}

}  // namespace

ImageOptions::ImageOptions()
    : QGroupBox("Images"),
      bgr_(new QCheckBox("BGR order")),
      ignoresPreprocessor_(new QCheckBox("Ignore the model's own preprocessing")),
      interpolation_(new QComboBox) {
  setToolTip("What is left empty follows the model's own configuration or metadata, if it has any.");
  auto* grid = new QGridLayout(this);
  resize_ = addField(*grid, "Resize", "as the model asks; or 256 for the shorter side, or 320x48");
  crop_ = addField(*grid, "Crop", "as the model asks; or 224, from the centre");
  mean_ = addField(*grid, "Mean", "as the model asks, or 0; taken from pixels scaled to 0..1");
  deviation_ = addField(*grid, "Deviation", "as the model asks, or 1; one value, or one for each channel");
  for (const QLineEdit* field : {resize_, crop_, mean_, deviation_})
    connect(field, &QLineEdit::textChanged, this, &ImageOptions::changed);
  interpolation_->setAccessibleName("Interpolation");
  interpolation_->addItems({"as the model asks, or bilinear", "bilinear", "bicubic"});
  connect(interpolation_, &QComboBox::currentIndexChanged, this, &ImageOptions::changed);
  auto* preset = new QPushButton("ImageNet preset");
  auto* clear = new QPushButton("Clear");
  preset->setAutoDefault(false);
  clear->setAutoDefault(false);
  connect(preset, &QPushButton::clicked, this, [this] { setSettings(imagePreset("imagenet")); });
  connect(clear, &QPushButton::clicked, this, [this] { setSettings({}); });
  for (const QCheckBox* box : {bgr_, ignoresPreprocessor_})
    connect(box, &QCheckBox::toggled, this, &ImageOptions::changed);
  auto* last = new QHBoxLayout;
  last->addWidget(interpolation_);
  last->addWidget(bgr_, 1);
  last->addWidget(preset);
  last->addWidget(clear);
  const int row = grid->rowCount();
  grid->addWidget(plainLabel("Interpolation"), row, 0);
  grid->addLayout(last, row, 1, 1, -1);
  grid->addWidget(ignoresPreprocessor_, row + 1, 1, 1, -1);
  grid->setColumnStretch(1, 1);
}

void ImageOptions::setSettings(const ImageSettings& settings) {
  resize_->setText(textOf(settings.resize));
  crop_->setText(textOf(settings.crop));
  mean_->setText(textOf(settings.mean));
  deviation_->setText(textOf(settings.deviation));
  bgr_->setChecked(settings.bgr);
  ignoresPreprocessor_->setChecked(settings.ignoresPreprocessor);
  interpolation_->setCurrentIndex(settings.interpolation ? interpolation_->findText(QString::fromStdString(
                                                               spelled(*settings.interpolation)))
                                                         : 0);
}

ImageSettings ImageOptions::settings() const {
  ImageSettings result{.bgr = bgr_->isChecked(), .ignoresPreprocessor = ignoresPreprocessor_->isChecked()};
  readField(resize_, result.resize, parseImageSize);
  readField(crop_, result.crop, parseImageSize);
  readField(mean_, result.mean, parseChannelValues);
  readField(deviation_, result.deviation, parseChannelValues);
  if (interpolation_->currentIndex() > 0)
    result.interpolation = parseInterpolation(interpolation_->currentText().toStdString());
  return result;
}

}  // namespace quantscope
