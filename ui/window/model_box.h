#pragma once

class QToolBar;

namespace quantscope {

class Document;

// The list of an open folder's models, which moves between them. It is hidden while there is only one.
void addModelBox(QToolBar& bar, Document& document);

}  // namespace quantscope
