#pragma once

#include <QStringDecoder>
#include <string>
#include <string_view>

namespace quantscope {

// Turns a file's bytes into UTF-8, piece by piece. A byte-order mark names the encoding, which without one is
// UTF-8. Bytes that are not of the encoding become kUndecodable.
class TextDecoder {
 public:
  static constexpr std::string_view kUndecodable = "\ufffd";

  explicit TextDecoder(std::string_view start)
      : decoder_(QStringConverter::encodingForData(QByteArrayView(start)).value_or(QStringConverter::Utf8)) {}

  std::string operator()(std::string_view bytes) {
    return QString(decoder_(QByteArrayView(bytes))).toStdString();
  }
  bool hasFailed() const { return decoder_.hasError(); }

 private:
  QStringDecoder decoder_;
};

}  // namespace quantscope
