#include "ui/tree/layer_menu.h"

#include <QMenu>
#include <algorithm>

#include "core/backend/backend.h"
#include "core/base/text.h"
#include "core/plan/target.h"
#include "ui/document/edits.h"
#include "ui/document/focus.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

void listFormats(QMenu& menu, Document& document) {
  menu.clear();
  if (!document.isOpen() || !document.focus().layer()) return;
  const Scheme current = document.plan().schemeOf(document.model().layers[*document.focus().layer()]);
  const Target& target = findTarget(document.plan().target);
  std::vector<FormatInfo> formats(formatTable().begin(), formatTable().end());
  std::ranges::stable_sort(formats, std::greater(), &FormatInfo::bits);
  for (const FormatInfo& info : formats) {
    QAction* action = menu.addAction(shown(info.name), &menu, [&document, format = info.format] {
      setFormat(document, document.focus().selection(), format);
    });
    Scheme changed = current;
    changed.format = info.format;
    action->setEnabled(constrain(changed, target).format == info.format);
    action->setToolTip(
        asTooltip(shown(action->isEnabled() ? info.description : backendOf(target).limits.reason)));
    action->setCheckable(true);
    action->setChecked(info.format == current.format);
    if (action->isChecked()) menu.setActiveAction(action);
  }
}

}  // namespace

QMenu* formatMenu(Document& document, QWidget* parent) {
  auto* menu = new QMenu("&Format", parent);
  menu->setToolTipsVisible(true);
  QObject::connect(menu, &QMenu::aboutToShow, menu, [menu, &document] { listFormats(*menu, document); });
  return menu;
}

QMenu* layerMenu(Document& document, QWidget* parent) {
  auto* menu = new QMenu("&Layer", parent);
  const Focus& focus = document.focus();
  for (const Width& width : kWidths) {
    const QString name = width.format == Format::Float ? "Leave in Float" : shown(counted(width.bits, "Bit"));
    menu->addAction(name, width.key, menu, [&, width] { setWidth(document, focus.selection(), width); });
  }
  menu->addMenu(formatMenu(document, menu));
  menu->addSeparator();
  menu->addAction("Apply &Suggestion", Qt::Key_S, menu,
                  [&] { applySuggestions(document, focus.selection()); });
  menu->addAction("&Reset to Defaults", Qt::Key_R, menu, [&] { resetLayers(document, focus.selection()); });
  menu->addAction("&Pin or Unpin", Qt::Key_P, menu, [&] {
    setPinned(document, focus.selection(), !areAllPinned(document, focus.selection()));
  });
  const auto enable = [menu, &document] {
    const bool editable =
        document.isOpen() && !quantizableAmong(document.model(), document.focus().selection()).empty();
    for (QAction* action : menu->actions()) action->setEnabled(editable);
  };
  QObject::connect(&focus, &Focus::selectionChanged, menu, enable);
  QObject::connect(&document, &Document::workspaceChanged, menu, enable);
  enable();
  return menu;
}

}  // namespace quantscope
