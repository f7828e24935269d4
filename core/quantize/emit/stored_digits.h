#pragma once

#include <string>
#include <vector>

#include "core/formats/format.h"
#include "core/quantize/emit/graph_writer.h"

namespace quantscope {

// What the steps below make for each code, if it is widened to so many bytes.
double wideningBytes(Format format, double widenedBytes);

// Codes of under 8 bits as initializers of their true width, and the standard operators that widen them: each
// byte of each plane is looked up in a table, and the planes are added. A runtime keeps every step's result
// until it has loaded the model, so the steps are few, and in the narrowest type that serves.
class StoredDigits {
 public:
  // What a code becomes: its number, or its value in the codebook.
  struct Widening {
    ElementType type = ElementType::Float32;
    int offset = 0;
    bool inNibbles = false;  // two to a byte, the first one low
  };

  // `codes` holds `rows` rows of one length.
  StoredDigits(GraphWriter& writer, const std::string& name, const TensorSource& codes, Format format,
               int64_t rows, const Widening& widening);

  std::string widen(GraphWriter& writer, const Shape& shape) const;
  // Only the rows that this Gather takes, each in this shape.
  std::string widenRows(GraphWriter& writer, const onnx::NodeProto& gather, const Shape& row) const;

 private:
  struct StoredPlane {
    std::string bytes;
    std::string table;
  };

  static std::string sumOf(GraphWriter& writer, const std::vector<StoredPlane>& planes,
                           const std::string& shape);
  std::string withoutPadding(GraphWriter& writer, const std::string& rows) const;

  int64_t length_;  // of a widened row
  int64_t padded_;
  std::vector<StoredPlane> planes_;
};

}  // namespace quantscope
