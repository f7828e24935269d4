#pragma once

#include <string>

#include "core/quantize/emit/graph_writer.h"
#include "core/quantize/encoding.h"

namespace quantscope {

// A matrix in the layout of ONNX Runtime's MatMulNBits. A tied embedding looks its rows up in the same bytes.
class PackedWeight {
 public:
  PackedWeight(GraphWriter& writer, const Encoding& encoding, size_t layer);

  // These add what the node computes.
  void multiply(GraphWriter& writer, const onnx::NodeProto& product) const;
  void lookUp(GraphWriter& writer, const onnx::NodeProto& gather) const;

 private:
  void storeCodes(GraphWriter& writer, const std::string& name);
  void storeGrid(GraphWriter& writer, const std::string& name);
  std::string digitsOf(GraphWriter& writer, const std::string& bytes) const;

  const LayerEncoding& layer_;
  const PreparedLayer& prepared_;
  int bits_;       // as the kernel reads them
  int offset_;     // from a code to the kernel's, which has no sign
  int64_t width_;  // of the activations
  int64_t blockSize_;
  int64_t blocks_;
  ElementType kernelType_;
  std::string codes_;
  std::string scales_;
  std::string zeroPoints_;  // none if all are in the middle
  std::string rowScales_;   // for lookups: float32, to broadcast over a row's digits
  std::string rowZeroPoints_;
};

}  // namespace quantscope
