#pragma once

#include <QColor>
#include <QFont>
#include <QStringList>
#include <string>

class QPainter;
class QRectF;

// The report's lettering and colours. Lengths are in tenths of a point throughout.
namespace quantscope::pdf {

// Fixed, so that the report is light in any theme. The hues stay apart for colour-blind readers.
inline constexpr QColor kInk(0x1f, 0x29, 0x33);
inline constexpr QColor kMuted(0x5f, 0x6b, 0x7a);
inline constexpr QColor kGrey(0xc3, 0xcb, 0xd5);
inline constexpr QColor kRule(0xe1, 0xe5, 0xea);
inline constexpr QColor kShade(0xf4, 0xf6, 0xf9);
inline constexpr QColor kBlue(0x00, 0x72, 0xb2);
inline constexpr QColor kOrange(0xd5, 0x5e, 0x00);
inline constexpr QColor kGreen(0x00, 0x9e, 0x73);

// Draws plain text only: nothing in a name is ever taken for markup.
struct Type {
  int size;
  bool bold = false;
  QColor colour = kInk;

  QFont font() const;
  double lineHeight() const { return 1.4 * size; }
  double widthOf(const QString& text) const;
  QString elided(const QString& text, double width) const;  // in the middle

  // Text beyond `mostLines` is taken out of the middle.
  QStringList wrapped(const QString& text, double width, int mostLines = 60) const;

  // One line, centred between the top and the bottom of `area`.
  void draw(QPainter& painter, const QRectF& area, const QString& text,
            Qt::Alignment alignment = Qt::AlignLeft) const;
  // From the top of `area` down.
  void draw(QPainter& painter, const QRectF& area, const QStringList& lines,
            Qt::Alignment alignment = Qt::AlignLeft) const;
};

inline constexpr Type kTitle{220, true};
inline constexpr Type kHeading{130, true};
inline constexpr Type kLead{105};
inline constexpr Type kBody{90};
inline constexpr Type kBodyBold{90, true};
inline constexpr Type kCaption{85, false, kMuted};
inline constexpr Type kSmall{75};
inline constexpr Type kSmallBold{75, true};
inline constexpr Type kSmallMuted{75, false, kMuted};

}  // namespace quantscope::pdf
