#include "ui/dialogs/image_options.h"

#include <QCheckBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QPushButton>

#include "ui/widgets/labels.h"

namespace quantscope {
namespace {

constexpr int kThumbnailSide = 120;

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
    : QGroupBox("For a folder of images"), bgr_(new QCheckBox("BGR order")), thumbnail_(faintLabel()) {
  auto* grid = new QGridLayout(this);
  const auto addField = [&](int row, const QString& name, const QString& placeholder) {
    auto* field = new QLineEdit;
    field->setAccessibleName(name);
    field->setPlaceholderText(placeholder);
    connect(field, &QLineEdit::textChanged, this, &ImageOptions::changed);
    grid->addWidget(plainLabel(name), row, 0);
    grid->addWidget(field, row, 1, 1, 3);
    return field;
  };
  resize_ = addField(0, "Resize", "to the model's size; or 256 for the shorter side, or 320x48");
  crop_ = addField(1, "Crop", "none; or 224, from the centre");
  mean_ = addField(2, "Mean", "0; taken from pixels scaled to 0..1");
  deviation_ = addField(3, "Deviation", "1; or one for each channel");
  auto* preset = new QPushButton("ImageNet preset");
  auto* clear = new QPushButton("Clear");
  preset->setAutoDefault(false);
  clear->setAutoDefault(false);
  connect(preset, &QPushButton::clicked, this, [this] { setSettings(imagePreset("imagenet")); });
  connect(clear, &QPushButton::clicked, this, [this] { setSettings({}); });
  connect(bgr_, &QCheckBox::toggled, this, &ImageOptions::changed);
  thumbnail_->setObjectName("thumbnail");
  thumbnail_->setFixedSize(kThumbnailSide, kThumbnailSide);
  thumbnail_->setAlignment(Qt::AlignCenter);
  thumbnail_->setFrameShape(QFrame::StyledPanel);
  thumbnail_->setToolTip("The first image as the model will see it, before mean and deviation.");
  setThumbnail({});
  grid->addWidget(bgr_, 4, 1);
  grid->addWidget(preset, 4, 2);
  grid->addWidget(clear, 4, 3);
  grid->addWidget(thumbnail_, 0, 4, 5, 1, Qt::AlignTop);
  grid->setColumnStretch(1, 1);
}

void ImageOptions::setSettings(const ImageSettings& settings) {
  resize_->setText(textOf(settings.resize));
  crop_->setText(textOf(settings.crop));
  mean_->setText(textOf(settings.mean));
  deviation_->setText(textOf(settings.deviation));
  bgr_->setChecked(settings.bgr);
}

ImageSettings ImageOptions::settings() const {
  const auto read = [](const QLineEdit* field, auto& setting, const auto& parse) {
    if (const QString text = field->text().trimmed(); !text.isEmpty()) setting = parse(text.toStdString());
  };
  ImageSettings result{.bgr = bgr_->isChecked()};
  read(resize_, result.resize, parseImageSize);
  read(crop_, result.crop, parseImageSize);
  read(mean_, result.mean, parseChannelValues);
  read(deviation_, result.deviation, parseChannelValues);
  return result;
}

void ImageOptions::setThumbnail(const QImage& image) {
  if (image.isNull()) {
    thumbnail_->setText("No image");
    return;
  }
  QPixmap scaled = QPixmap::fromImage(
      image.scaled(thumbnail_->size() * devicePixelRatioF(), Qt::KeepAspectRatio, Qt::SmoothTransformation));
  scaled.setDevicePixelRatio(devicePixelRatioF());
  thumbnail_->setPixmap(scaled);
}

}  // namespace quantscope
