#pragma once

#include <QTest>
#include <numeric>

#include "core/base/error.h"
#include "core/data/samples.h"
#include "core/formats/convert.h"
#include "tests/support/test_folders.h"

namespace quantscope::test {

using Floats = std::vector<float>;

inline Floats counting(size_t count, float first = 0) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// A file of version 1, as numpy.lib.format specifies it.
template <class T>
std::string npy(const std::string& type, const Shape& shape, const std::vector<T>& values,
                bool fortran = false) {
  std::string header =
      "{'descr': '" + type + "', 'fortran_order': " + (fortran ? "True" : "False") + ", 'shape': (";
  for (const int64_t size : shape) header += std::to_string(size) + ", ";
  header += "), }\n";
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

inline std::string countingNpy(const Shape& shape, float first = 0) {
  return npy("<f4", shape, counting(elementCount(shape), first));
}

inline Port input(const Shape& shape, const std::string& name = "x",
                  ElementType type = ElementType::Float32) {
  return {name, type, shape, std::vector<std::string>(shape.size())};
}

inline std::shared_ptr<const Samples> open(const DataSettings& settings, const std::vector<Port>& inputs) {
  return openData(settings, Model{.inputs = inputs}).evaluation;
}

// For a model with these inputs that lies in this folder.
inline std::shared_ptr<const Samples> openBeside(const std::filesystem::path& folder,
                                                 const DataSettings& settings,
                                                 const std::vector<Port>& inputs) {
  return openData(settings, Model{.path = folder / "model.onnx", .inputs = inputs}).evaluation;
}

inline bool near(const Floats& actual, const Floats& expected, float tolerance = 1e-6f) {
  return std::ranges::equal(actual, expected, [&](float a, float b) { return std::abs(a - b) <= tolerance; });
}

inline void addTextColumns() {
  QTest::addColumn<QByteArray>("text");
  QTest::addColumn<QString>("expected");
}

inline void addTextRow(const char* name, const std::string& text, const char* expected = "") {
  QTest::newRow(name) << QByteArray::fromStdString(text) << expected;
}

inline Floats valuesOf(const Samples& samples, int64_t index, const std::string& name = "x") {
  const Tensor tensor = toFloat32(samples.read(index).at(name));
  return {tensor.floats().begin(), tensor.floats().end()};
}

inline bool hasNote(const Samples& samples, const char* part) {
  return std::ranges::any_of(samples.notes,
                             [&](const std::string& note) { return note.find(part) != std::string::npos; });
}

// The refusal that opening the samples, or reading any of them, ends in.
inline QString refusalOf(const DataSettings& settings, const std::vector<Port>& inputs) {
  return messageOf<InputError>([&] {
    const auto samples = open(settings, inputs);
    for (int64_t i = 0; i < samples->count(); ++i) samples->read(i);
  });
}

}  // namespace quantscope::test

#define VERIFY_MENTIONS(message, part)               \
  do {                                               \
    const QString& said = message;                   \
    QVERIFY2(said.contains(part), qPrintable(said)); \
  } while (false)
