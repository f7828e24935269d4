#pragma once

#include <QString>
#include <deque>
#include <functional>
#include <vector>

#include "core/model/model.h"

namespace quantscope {

// A layer, or a group of them.
struct Row {
  QString label;
  Row* parent = nullptr;
  std::vector<Row*> members;  // all of them, in graph order; none for a layer
  size_t layer = 0;           // unless it is a group

  // What the filter leaves.
  std::vector<Row*> children;
  std::vector<size_t> layers;  // in and below this row
  int position = 0;            // among its parent's children

  bool isGroup() const { return !members.empty(); }
};

// A model's layers arranged by scope. A group with one member is merged with that member.
class Outline {
 public:
  Outline() = default;
  Outline(const Model& model, bool grouped, bool withKept);

  Row& root() const { return *root_; }
  const Row* rowOf(size_t layer) const;  // null if it is not shown

  // Leaves the layers that `matches` takes, and all in a group whose label `matchesText` takes.
  void filter(const std::function<bool(size_t layer)>& matches,
              const std::function<bool(const QString&)>& matchesText);
  // Orders each group's children, stably. Rows without a key go last.
  template <class Key>
  void sort(const std::function<std::optional<Key>(const Row&)>& keyOf, bool descending);

 private:
  Row& add(Row& parent, QString label);

  std::deque<Row> rows_{1};
  Row* root_ = &rows_.front();
  std::vector<Row*> byLayer_;
};

}  // namespace quantscope
