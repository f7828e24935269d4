#pragma once

#include <QGroupBox>

#include "core/plan/data_settings.h"

class QCheckBox;
class QLabel;
class QLineEdit;

namespace quantscope {

// How an image becomes a sample, beside a thumbnail of the result.
class ImageOptions : public QGroupBox {
  Q_OBJECT

 public:
  ImageOptions();

  void setSettings(const ImageSettings& settings);
  ImageSettings settings() const;          // throws InputError
  void setThumbnail(const QImage& image);  // a null one clears it

 Q_SIGNALS:
  void changed();

 private:
  QLineEdit* resize_;
  QLineEdit* crop_;
  QLineEdit* mean_;
  QLineEdit* deviation_;
  QCheckBox* bgr_;
  QLabel* thumbnail_;
};

}  // namespace quantscope
