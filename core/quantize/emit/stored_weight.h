#pragma once

#include <optional>
#include <string>

#include "core/quantize/emit/graph_writer.h"
#include "core/quantize/emit/stored_digits.h"
#include "core/quantize/encoding.h"

namespace quantscope {

// A layer's codes, scales and zero points as initializers, and the standard operators that read them.
class StoredWeight {
 public:
  // Adds the initializers, and the nodes that give the float weights back under their old name.
  StoredWeight(GraphWriter& writer, const Encoding& encoding, size_t layer);

  // Whether lookUp() can stand in for this node.
  bool canLookUp(const onnx::NodeProto& node) const;
  // Adds what a Gather of rows computes, decoding only the rows that it takes.
  void lookUp(GraphWriter& writer, const onnx::NodeProto& gather) const;
  // Puts the result of the last node, a Gather from the dequantized table, on the table's one grid.
  void keepGrid(GraphWriter& writer) const;

  // Adds an integer product of the matrix with an activation that is quantized on the fly.
  void multiplyDynamically(GraphWriter& writer, const onnx::NodeProto& product) const;

  // Adds the runtime's own integer product with the codes of an activation, which yields floats and adds a
  // bias.
  void multiplyCodes(GraphWriter& writer, const std::string& codes, const std::string& scale,
                     const std::string& zeroPoint, const std::string& bias) const;

 private:
  struct Operands {
    std::string codes;  // of digits, their values
    std::string scales;
    std::string zeroPoints;
  };

  void chooseShapes();
  void storeGrid(GraphWriter& writer);
  void storeCodes(GraphWriter& writer);
  std::string dequantize(GraphWriter& writer) const;
  std::string decode(GraphWriter& writer, const Operands& operands) const;
  void finish(GraphWriter& writer, const std::string& value, const std::string& name) const;

  const std::string& name_;
  const LayerEncoding& layer_;
  const PreparedLayer& prepared_;
  Scheme scheme_;  // this and the grid are of the codes as their readers get them
  std::shared_ptr<const Grid> grid_;
  const FormatInfo& format_;
  bool unpacked_;
  bool halfScales_;
  bool spellsZeros_;     // as zero points
  bool byRows_ = false;  // codes and scales can be gathered by row
  Shape view_;           // of the codes: the weight's own shape where the tiles allow it
  Shape gridShape_;
  int axis_ = 0;  // of the view, along which scales differ or blocks lie
  Operands stored_;
  std::optional<StoredDigits> digits_;
};

}  // namespace quantscope
