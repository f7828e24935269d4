#pragma once

#include <string>

#include "core/quantize/emit/graph_writer.h"
#include "core/tensor/layout.h"

namespace quantscope {

// The shapes in which standard operators apply one number for each block to a matrix's codes.
class BlockView {
 public:
  explicit BlockView(const Tiling& tiling);

  const Shape& codes() const { return codes_; }
  const Shape& grid() const { return grid_; }

  // Makes the numbers of the blocks, or of rows gathered from them, fit the codes.
  std::string spread(GraphWriter& writer, const std::string& perBlock) const;

 private:
  bool down_;       // the blocks lie along the columns
  int64_t length_;  // of that axis
  int64_t size_;
  Shape codes_;
  Shape grid_;
};

}  // namespace quantscope
