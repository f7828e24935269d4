#pragma once

#include <QGroupBox>

#include "core/data/samples.h"

namespace quantscope {

// A few samples as pictures, tokens or waveforms, or why they cannot be made. Hidden while it has neither.
class ThumbnailView : public QGroupBox {
 public:
  ThumbnailView();

  void setThumbnails(const std::vector<Thumbnail>& thumbnails, const QString& problem);

 private:
  QWidget* content_ = nullptr;
};

}  // namespace quantscope
