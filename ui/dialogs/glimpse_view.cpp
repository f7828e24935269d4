#include "ui/dialogs/glimpse_view.h"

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

QPixmap pixmapOf(const Glimpse& glimpse, QSize size, const QWidget& view) {
  QPixmap pixmap = QPixmap::fromImage(
      imageOf(glimpse, size * view.devicePixelRatioF(), colourOf(Ink::Quantized, view.palette())));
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

GlimpseView::GlimpseView() : QGroupBox("As the model gets them") {
  setLayout(new QVBoxLayout);
  hide();
}

void GlimpseView::setGlimpses(const std::vector<Glimpse>& glimpses, const QString& problem) {
  delete std::exchange(content_, new QWidget);
  auto* grid = new QGridLayout(content_);
  grid->setContentsMargins({});
  for (int place = 0; const Glimpse& glimpse : glimpses) {
    if (const Tensor& picture = glimpse.picture; picture.size() > 0) {
      addImage(*grid, place, "thumbnail", pixmapOf(glimpse, kPictureSize, *this),
               formatShape({picture.shape()[1], picture.shape()[0]}));
    } else if (!glimpse.waveform.empty()) {
      addImage(*grid, place, "waveform", pixmapOf(glimpse, kWaveformSize, *this),
               counted(std::ssize(glimpse.waveform), "value"));
    } else {
      addTokens(*grid, place, glimpse.tokens);
    }
    ++place;
  }
  if (!problem.isEmpty()) {
    QLabel* message = paragraph("✗ " + problem);
    message->setObjectName("glimpseProblem");
    grid->addWidget(message);
  }
  layout()->addWidget(content_);
  content_->show();
  setVisible(!glimpses.empty() || !problem.isEmpty());
}

}  // namespace quantscope
