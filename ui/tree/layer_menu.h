#pragma once

class QMenu;
class QWidget;

// Menus whose commands act on the selected layers.
namespace quantscope {

class Document;

QMenu* formatMenu(Document& document, QWidget* parent);  // every format, widest first
QMenu* layerMenu(Document& document, QWidget* parent);   // with the number keys

}  // namespace quantscope
