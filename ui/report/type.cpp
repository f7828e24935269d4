#include "ui/report/type.h"

#include <QFontMetricsF>
#include <QPainter>
#include <QTextLayout>

namespace quantscope::pdf {
namespace {

constexpr QChar kMayBreak(0x200b);

// Names have no spaces, so they may also break between their parts.
QString withBreaksInNames(const QString& text) {
  QString result;
  for (qsizetype i = 0; i < text.size(); ++i) {
    if (i > 0 && (text[i - 1] == '_' || text[i - 1] == '.') && text[i].isLetter()) result += kMayBreak;
    result += text[i];
  }
  return result;
}

QStringList breakIntoLines(const QString& whole, const QFont& font, double width) {
  const QString text = withBreaksInNames(whole);
  QTextLayout layout(text, font);
  QTextOption option;
  option.setWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
  layout.setTextOption(option);
  layout.beginLayout();
  QStringList lines;
  for (QTextLine line = layout.createLine(); line.isValid(); line = layout.createLine()) {
    line.setLineWidth(width);
    lines.push_back(text.mid(line.textStart(), line.textLength()).remove(kMayBreak).trimmed());
  }
  layout.endLayout();
  return lines;
}

}  // namespace

QFont Type::font() const {
  QFont font(QStringList{"Liberation Sans", "Arial", "Nimbus Sans", "Noto Sans", "DejaVu Sans"});
  font.setPixelSize(size);
  font.setBold(bold);
  font.setHintingPreference(QFont::PreferNoHinting);
  // Any letter spacing turns ligatures off, which would hide "float" and "file" from a search.
  font.setLetterSpacing(QFont::AbsoluteSpacing, 0.02);
  return font;
}

double Type::widthOf(const QString& text) const {
  return QFontMetricsF(font()).horizontalAdvance(text);
}

QString Type::elided(const QString& text, double width) const {
  return QFontMetricsF(font()).elidedText(text, Qt::ElideMiddle, width);
}

QStringList Type::wrapped(const QString& text, double width, int mostLines) const {
  if (widthOf(text) <= width) return {text};
  // Lines end short of the margin, so what fits is found by trying.
  QStringList lines;
  for (int tenths = 10; tenths > 0 && (lines.empty() || lines.size() > mostLines); --tenths) {
    lines = breakIntoLines(elided(text, width * mostLines * tenths / 10), font(), width);
  }
  return lines;
}

void Type::draw(QPainter& painter, const QRectF& area, const QString& text, Qt::Alignment alignment) const {
  const double spare = alignment == Qt::AlignLeft ? 0 : area.width() - widthOf(text);
  painter.setFont(font());
  painter.setPen(colour);
  painter.drawText(QPointF(area.left() + (alignment == Qt::AlignRight ? spare : spare / 2),
                           area.center().y() + 0.35 * size),
                   text);
}

void Type::draw(QPainter& painter, const QRectF& area, const QStringList& lines,
                Qt::Alignment alignment) const {
  QRectF row(area.left(), area.top(), area.width(), lineHeight());
  for (const QString& line : lines) {
    draw(painter, row, line, alignment);
    row.translate(0, lineHeight());
  }
}

}  // namespace quantscope::pdf
