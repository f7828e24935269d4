#pragma once

#include <QAbstractItemModel>
#include <QItemSelection>
#include <map>
#include <memory>

#include "ui/tree/columns.h"
#include "ui/tree/outline.h"

namespace quantscope {

// The document's layers as a tree. It filters and sorts by itself, and only when asked to: new figures
// change cells but never move a row.
class LayerModel : public QAbstractItemModel {
 public:
  explicit LayerModel(Document& document, QObject* parent = nullptr);

  void setGrouped(bool grouped);
  void setKeptShown(bool keptShown);
  // Matches part of a name, an operator or a group, as plain text or as a regular expression.
  void setFilter(const QString& text);
  void sort(int column, Qt::SortOrder order) override;  // column -1 is graph order

  const Row& rowAt(const QModelIndex& index) const;  // the root for an invalid index
  const Cell& cellAt(const QModelIndex& index) const;
  double barAt(const QModelIndex& index) const;  // from 0 to 1
  bool isKept(const Row& row) const;
  QModelIndex indexOf(size_t layer) const;
  // The fewest rows that stand for these layers: a group's row for all that it holds.
  QItemSelection selectionOf(const std::vector<size_t>& layers) const;
  // A heading and a line for each layer, with bare numbers.
  std::vector<QStringList> table(const std::vector<size_t>& layers, const std::vector<Column>& columns) const;

  QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
  QModelIndex parent(const QModelIndex& child) const override;
  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override;
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
  Qt::ItemFlags flags(const QModelIndex& index) const override;

 private:
  void rearrange(bool rebuild);
  void applyFilter();
  void applySort();
  void refreshCells();
  QModelIndex indexOf(const Row& row, int column = 0) const;
  void cover(const Row& group, const std::vector<bool>& chosen, QItemSelection& selection) const;

  Document& document_;
  std::shared_ptr<Outline> outline_ = std::make_shared<Outline>();
  bool grouped_ = true;
  bool keptShown_ = false;
  QString filter_;
  int sortColumn_ = -1;
  Qt::SortOrder sortOrder_ = Qt::AscendingOrder;
  mutable std::map<std::pair<const Row*, int>, Cell> cells_;  // those drawn since the last change
  mutable std::optional<double> largestBytes_;
};

}  // namespace quantscope
