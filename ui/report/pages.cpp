#include "ui/report/pages.h"

#include <QBuffer>
#include <QPdfWriter>

#include "core/base/version.h"
#include "ui/widgets/plain_text.h"

namespace quantscope::pdf {
namespace {

constexpr int kUnitsPerInch = 720;
constexpr double kMargin = 500;
constexpr double kHeight = 7280;  // between the top margin and the footer
constexpr double kParagraphGap = 50;

void drawFooter(QPainter& painter, const QString& title, size_t page, size_t pageCount) {
  const QRectF area(kMargin, kMargin + kHeight + 160, Pages::kWidth, 180);
  painter.fillRect(QRectF(area.left(), area.top(), area.width(), 4), kGrey);
  kSmallMuted.draw(painter, area, kSmallMuted.elided(title, 0.8 * area.width()));
  kSmallMuted.draw(painter, area, QString("Page %1 of %2").arg(page).arg(pageCount), Qt::AlignRight);
}

}  // namespace

Pages::Pages(const std::string& title) : title_(shown(title)) {}

void Pages::place(double height, Drawing drawing) {
  keepTogether(height);
  pages_.back().push_back({QRectF(kMargin, kMargin + used_, kWidth, height), std::move(drawing)});
  used_ += height;
}

double Pages::roomLeft() const {
  return kHeight - used_;
}

void Pages::breakPage() {
  if (!pages_.back().empty()) pages_.emplace_back();
  used_ = 0;
}

void Pages::keepTogether(double height) {
  if (height > roomLeft()) breakPage();
}

void Pages::heading(const std::string& title, const std::string& introduction, double following) {
  if (used_ > 0) space(200);
  const double lines = introduction.empty() ? 0 : kCaption.wrapped(shown(introduction), kWidth).size();
  keepTogether(kHeading.lineHeight() + lines * kCaption.lineHeight() + 2 * kParagraphGap + following);
  paragraph(title, kHeading);
  if (!introduction.empty()) paragraph(introduction, kCaption);
}

void Pages::paragraph(const std::string& text, const Type& type, double indent) {
  const QStringList lines = type.wrapped(shown(text), kWidth - indent, 30);
  place(type.lineHeight() * lines.size(), [=](QPainter& painter, const QRectF& area) {
    type.draw(painter, area.adjusted(indent, 0, 0, 0), lines);
  });
  space(kParagraphGap);
}

void Pages::bullet(const std::string& text, int mostLines) {
  constexpr double kIndent = 120;
  const QStringList lines = kBody.wrapped(shown(text), kWidth - kIndent, mostLines);
  place(kBody.lineHeight() * lines.size(), [=](QPainter& painter, const QRectF& area) {
    kBody.draw(painter, area, QStringList{"•"});
    kBody.draw(painter, area.adjusted(kIndent, 0, 0, 0), lines);
  });
  space(kParagraphGap / 2);
}

void Pages::facts(const Facts& facts, double labelWidth) {
  constexpr Type kLabel{kBody.size, false, kMuted};
  for (const auto& fact : facts) {
    const QStringList label{shown(fact.first)};
    const QStringList lines = kBody.wrapped(shown(fact.second), kWidth - labelWidth, 3);
    place(kBody.lineHeight() * lines.size() + 15, [=](QPainter& painter, const QRectF& area) {
      kLabel.draw(painter, area, label);
      kBody.draw(painter, area.adjusted(labelWidth, 0, 0, 0), lines);
    });
  }
}

std::string Pages::render(const Progress& progress) const {
  QBuffer buffer;
  buffer.open(QIODevice::WriteOnly);
  QPdfWriter writer(&buffer);
  writer.setPageLayout(QPageLayout(QPageSize(QPageSize::A4), QPageLayout::Portrait, QMarginsF()));
  writer.setResolution(kUnitsPerInch);
  writer.setTitle(title_);
  writer.setCreator(QString("Quantscope %1").arg(kVersion));
  QPainter painter(&writer);
  const size_t count = pages_.size() - (pages_.size() > 1 && pages_.back().empty() ? 1 : 0);
  Stage stage(progress, "Drawing pages", static_cast<int64_t>(count));
  for (size_t page = 0; page < count; ++page) {
    if (page > 0) writer.newPage();
    for (const Block& block : pages_[page]) block.drawing(painter, block.area);
    drawFooter(painter, title_, page + 1, count);
    stage.advance();
  }
  painter.end();
  return buffer.data().toStdString();
}

}  // namespace quantscope::pdf
