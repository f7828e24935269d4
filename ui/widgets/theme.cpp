#include "ui/widgets/theme.h"

#include <QApplication>
#include <QProxyStyle>
#include <QRgb>
#include <QStyleOption>
#include <QToolTip>
#include <array>

namespace quantscope {
namespace {

struct Shades {
  QRgb light;
  QRgb dark;
};

constexpr std::array<std::pair<QPalette::ColorRole, Shades>, 19> kRoles{{
    {QPalette::Window, {0xf3f4f6, 0x25282d}},
    {QPalette::WindowText, {0x1c2128, 0xe3e6ea}},
    {QPalette::Base, {0xffffff, 0x1b1d21}},
    {QPalette::AlternateBase, {0xf7f8fa, 0x202328}},
    {QPalette::Text, {0x1c2128, 0xe3e6ea}},
    {QPalette::PlaceholderText, {0x68707b, 0x969ea9}},
    {QPalette::Button, {0xf3f4f6, 0x30343a}},
    {QPalette::ButtonText, {0x1c2128, 0xe3e6ea}},
    {QPalette::BrightText, {0xffffff, 0xffffff}},
    {QPalette::Highlight, {0xc4def5, 0x274b6b}},
    {QPalette::HighlightedText, {0x1c2128, 0xf4f6f8}},
    {QPalette::Link, {0x0072b2, 0x56b4e9}},
    {QPalette::ToolTipBase, {0xffffff, 0x30343a}},
    {QPalette::ToolTipText, {0x1c2128, 0xe3e6ea}},
    {QPalette::Light, {0xffffff, 0x3d424a}},
    {QPalette::Midlight, {0xe6e8ec, 0x31353c}},
    {QPalette::Mid, {0xc9ced6, 0x484e57}},
    {QPalette::Dark, {0xa3aab4, 0x141619}},
    {QPalette::Shadow, {0x70777f, 0x0c0d0f}},
}};

constexpr Shades kDisabledText{0x9ba2ac, 0x6c737d};

// In the order of Ink.
constexpr std::array<Shades, 7> kInks{{
    {0x0072b2, 0x56b4e9},
    {0xe69f00, 0xf0b02e},
    {0x56b4e9, 0x3f97cc},
    {0xd55e00, 0xf07f2e},
    {0x009e73, 0x2fc49b},
    {0xc98600, 0xf0b02e},
    {0x68707b, 0x969ea9},
}};

bool isDark(const QPalette& palette) {
  return palette.color(QPalette::Window).lightness() < 128;
}

class CalmFusion : public QProxyStyle {
 public:
  CalmFusion() : QProxyStyle("Fusion") {}

  int styleHint(StyleHint hint, const QStyleOption* option, const QWidget* widget,
                QStyleHintReturn* extra) const override {
    if (hint == SH_Slider_AbsoluteSetButtons) return Qt::LeftButton;  // a click goes where it points
    return hint == SH_DialogButtonBox_ButtonsHaveIcons ? 0
                                                       : QProxyStyle::styleHint(hint, option, widget, extra);
  }

  // Fusion outlines these in a shade of the window's colour, which is lost on a dark one.
  void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                     const QWidget* widget) const override {
    const auto* button = qstyleoption_cast<const QStyleOptionButton*>(option);
    if (!button || !isDark(option->palette) ||
        (element != PE_IndicatorCheckBox && element != PE_IndicatorRadioButton)) {
      QProxyStyle::drawPrimitive(element, option, painter, widget);
      return;
    }
    QStyleOptionButton outlined = *button;
    outlined.palette.setColor(QPalette::Window, colourOf(Ink::Faint, option->palette));
    QProxyStyle::drawPrimitive(element, &outlined, painter, widget);
  }

  int pixelMetric(PixelMetric metric, const QStyleOption* option, const QWidget* widget) const override {
    return metric == PM_HeaderMargin ? 4 : QProxyStyle::pixelMetric(metric, option, widget);
  }

  QSize sizeFromContents(ContentsType type, const QStyleOption* option, const QSize& size,
                         const QWidget* widget) const override {
    return QProxyStyle::sizeFromContents(type, option, size, widget) +
           (type == CT_ItemViewItem ? QSize(14, 3) : QSize(0, 0));
  }
};

QColor pick(const Shades& shades, bool dark) {
  return QColor(dark ? shades.dark : shades.light);
}

}  // namespace

void applyTheme(Theme theme) {
  // Once our own palette is set, the desktop's can no longer be asked for.
  static const bool kDesktopIsDark = [] {
    const bool dark = isDark(QApplication::palette());
    QApplication::setStyle(new CalmFusion);
    return dark;
  }();
  const bool dark = theme == Theme::System ? kDesktopIsDark : theme == Theme::Dark;
  QPalette palette;
  for (const auto& [role, shades] : kRoles) palette.setColor(role, pick(shades, dark));
  for (const auto role :
       {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::PlaceholderText})
    palette.setColor(QPalette::Disabled, role, pick(kDisabledText, dark));
  QApplication::setPalette(palette);
  QToolTip::setPalette(palette);
}

QColor colourOf(Ink ink, const QPalette& palette) {
  return pick(kInks.at(static_cast<size_t>(ink)), isDark(palette));
}

QColor printedColourOf(Ink ink) {
  return pick(kInks.at(static_cast<size_t>(ink)), false);
}

QColor colourOfWidth(double bits, const QColor& paper) {
  constexpr std::array<QRgb, 10> kHues{0xb8221e, 0xe8601c, 0xf6a01d, 0xf2dd3f, 0xa6c94d,
                                       0x3fae6a, 0x4fc1c9, 0x5289d7, 0xa06bbd, 0xa3aab4};
  const QColor hue(kHues.at(bits > 16 ? 9 : bits > 8 ? 8 : static_cast<size_t>(std::ceil(bits)) - 1));
  const float strength = paper.lightness() < 128 ? 0.55F : 0.62F;
  return QColor::fromRgbF(std::lerp(paper.redF(), hue.redF(), strength),
                          std::lerp(paper.greenF(), hue.greenF(), strength),
                          std::lerp(paper.blueF(), hue.blueF(), strength));
}

QColor withAlpha(QColor colour, double alpha) {
  colour.setAlphaF(static_cast<float>(alpha));
  return colour;
}

}  // namespace quantscope
