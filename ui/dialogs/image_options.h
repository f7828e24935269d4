#pragma once

#include <QGroupBox>

#include "core/plan/data_settings.h"

class QCheckBox;
class QComboBox;
class QLineEdit;

namespace quantscope {

// How an image becomes a sample.
class ImageOptions : public QGroupBox {
  Q_OBJECT

 public:
  ImageOptions();

  void setSettings(const ImageSettings& settings);
  ImageSettings settings() const;  // throws InputError

 Q_SIGNALS:
  void changed();

 private:
  QLineEdit* resize_;
  QLineEdit* crop_;
  QLineEdit* mean_;
  QLineEdit* deviation_;
  QCheckBox* bgr_;
  QCheckBox* ignoresPreprocessor_;
  QComboBox* interpolation_;
};

}  // namespace quantscope
