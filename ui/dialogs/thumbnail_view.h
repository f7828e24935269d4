#pragma once

#include <QGroupBox>

#include "core/data/thumbnails.h"

namespace quantscope {

// A few samples as pictures, tokens or waveforms, or why they cannot be made. Hidden while it has neither.
class ThumbnailView : public QGroupBox {
 public:
  ThumbnailView();

  void setThumbnails(const Thumbnails& thumbnails, const QString& problem);

 private:
  QWidget* content_ = nullptr;
};

}  // namespace quantscope
