#include "ui/dialogs/thumbnail_view.h"

#include <QGridLayout>

#include "core/base/text.h"
#include "ui/plots/pictures.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {
namespace {

constexpr QSize kPictureSize(140, 104);
constexpr QSize kWaveformSize(140, 64);

QPixmap pixmapOf(const Thumbnail& thumbnail, QSize size, const QWidget& view) {
  QPixmap pixmap = QPixmap::fromImage(
      imageOf(thumbnail, size * view.devicePixelRatioF(), colourOf(Ink::Quantized, view.palette())));
  pixmap.setDevicePixelRatio(view.devicePixelRatioF());
  return pixmap;
}

void addImage(QGridLayout& grid, int place, const char* name, const QPixmap& pixmap,
              const std::string& caption) {
  auto* image = new QLabel;
  image->setObjectName(name);
  image->setPixmap(pixmap);
  grid.addWidget(image, 0, place, Qt::AlignCenter);
  grid.addWidget(faintLabel(shown(caption)), 1, place, Qt::AlignCenter);
}

void addTokens(QGridLayout& grid, int place, const std::vector<std::string>& tokens) {
  QStringList parts;
  for (const std::string& token : tokens) parts << shown(token);
  auto* line = new ElidedLabel;
  line->setObjectName("tokens");
  line->setWholeText(parts.join(" · "));
  grid.addWidget(line, place, 0);
  grid.addWidget(faintLabel(shown(counted(std::ssize(tokens), "token"))), place, 1, Qt::AlignRight);
  grid.setColumnStretch(0, 1);
}

}  // namespace

ThumbnailView::ThumbnailView() : QGroupBox("As the model gets them") {
  setLayout(new QVBoxLayout);
  hide();
}

void ThumbnailView::setThumbnails(const Thumbnails& thumbnails, const QString& problem) {
  delete std::exchange(content_, new QWidget);
  auto* grid = new QGridLayout(content_);
  grid->setContentsMargins({});
  for (int place = 0; const Thumbnail& thumbnail : thumbnails.samples) {
    if (const Tensor& picture = thumbnail.picture; picture.size() > 0) {
      addImage(*grid, place, "thumbnail", pixmapOf(thumbnail, kPictureSize, *this),
               formatShape({picture.shape()[1], picture.shape()[0]}));
    } else if (!thumbnail.waveform.empty()) {
      addImage(*grid, place, "waveform", pixmapOf(thumbnail, kWaveformSize, *this),
               counted(std::ssize(thumbnail.waveform), "value"));
    } else {
      addTokens(*grid, place, thumbnail.tokens);
    }
    ++place;
  }
  if (!thumbnails.preprocessing.empty()) {
    QLabel* line = paragraph(shown("Preprocessing: " + thumbnails.preprocessing));
    line->setObjectName("preprocessing");
    grid->addWidget(line, grid->rowCount(), 0, 1, -1);
  }
  if (!problem.isEmpty()) {
    QLabel* message = paragraph("✗ " + problem);
    message->setObjectName("thumbnailProblem");
    grid->addWidget(message);
  }
  layout()->addWidget(content_);
  content_->show();
  setVisible(!thumbnails.samples.empty() || !problem.isEmpty());
}

}  // namespace quantscope
