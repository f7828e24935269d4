#include "ui/dialogs/glimpse_view.h"

#include <QGridLayout>
#include <QPainter>

#include "core/base/text.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {
namespace {

constexpr QSize kPictureSize(140, 104);
constexpr QSize kWaveformSize(140, 64);

QPixmap pictureOf(const Tensor& rgb, const QWidget& view) {
  const auto height = static_cast<int>(rgb.shape()[0]);
  const auto width = static_cast<int>(rgb.shape()[1]);
  const QImage image(rgb.values<uchar>().data(), width, height, qsizetype{3} * width, QImage::Format_RGB888);
  const QSize room = kPictureSize * view.devicePixelRatioF();
  // Enlarged, it shows the pixels that the model gets.
  const auto filter = height < room.height() ? Qt::FastTransformation : Qt::SmoothTransformation;
  QPixmap pixmap = QPixmap::fromImage(image.scaled(room, Qt::KeepAspectRatio, filter).copy());
  pixmap.setDevicePixelRatio(view.devicePixelRatioF());
  return pixmap;
}

// Each column spans the least and the greatest of its values, where the full height is -1 to 1.
QPixmap waveformOf(std::span<const float> values, const QWidget& view) {
  QPixmap pixmap(kWaveformSize * view.devicePixelRatioF());
  pixmap.fill(view.palette().color(QPalette::Base));
  QPainter painter(&pixmap);
  painter.setPen(colourOf(Ink::Quantized, view.palette()));
  const auto rowOf = [&](float value) {
    return qRound((1 - std::clamp(value, -1.0f, 1.0f)) * (pixmap.height() - 1) / 2);
  };
  for (int x = 0; x < pixmap.width(); ++x) {
    const size_t first = values.size() * x / pixmap.width();
    const size_t end = std::max(values.size() * (x + 1) / pixmap.width(), first + 1);
    const auto [least, greatest] = std::ranges::minmax(values.subspan(first, end - first));
    painter.drawLine(x, rowOf(least), x, rowOf(greatest));
  }
  painter.end();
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
      addImage(*grid, place, "thumbnail", pictureOf(picture, *this),
               formatShape({picture.shape()[1], picture.shape()[0]}));
    } else if (!glimpse.waveform.empty()) {
      addImage(*grid, place, "waveform", waveformOf(glimpse.waveform, *this),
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
