#include "core/data/binding.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/formats/convert.h"
#include "core/tensor/strings.h"

namespace quantscope {
namespace {

constexpr int64_t kMostSamples = INT32_MAX;

std::string describeArray(const std::string& name, const Array& array) {
  const std::string form = fmt::format("{} {}", nameOf(array.type), formatShape(array.shape));
  return name.empty() ? form : fmt::format("\"{}\" as {}", name, form);
}

std::string describeInput(const Port& input) {
  return fmt::format("\"{}\" as {}", input.name, describe(input));
}

[[noreturn]] void refuseNames(const SampleFile& file, const std::vector<Port>& inputs, const Port& missing) {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> held(file.arrays.size());
  for (size_t i = 0; i < std::min(held.size(), kMostShown); ++i) {
    try {
      held[i] = describeArray(file.arrays[i].name, file.arrays[i].open());
    } catch (const InputError&) {
      held[i] = fmt::format("\"{}\", which cannot be read", file.arrays[i].name);
    }
  }
  throw InputError(
      fmt::format("It has nothing for the input \"{}\". The model wants {}; the file holds {}. {}",
                  missing.name, describeInputs(inputs), listed(held, kMostShown),
                  file.fromText ? "Start each column's heading with its input's name."
                                : "Save an .npz file with each array under its input's name."));
}

void refuseNan(const Tensor& tensor, const std::string& input, int64_t piece) {
  if (!isFloat(tensor.type())) return;
  const Tensor floats = toFloat32(tensor);
  if (std::ranges::none_of(floats.floats(), [](float value) { return std::isnan(value); })) return;
  throw InputError(
      fmt::format("The sample at index {} holds NaN for the input \"{}\". Remove or mend it.", piece, input));
}

// Floats may round, but a token or a pixel that changed would be another sample.
Tensor convertFor(const Port& input, const Tensor& stored, int64_t piece) {
  Tensor converted = convert(stored, input.type);
  if (stored.type() == input.type || isFloat(input.type)) return converted;
  const Tensor before = convert(stored, ElementType::Float64);
  const Tensor after = convert(converted, ElementType::Float64);
  const auto changed = std::ranges::mismatch(before.values<double>(), after.values<double>()).in1;
  if (changed == before.values<double>().end()) return converted;
  throw InputError(
      fmt::format("The model wants {}, which cannot hold the value {:g} of the sample at index {}.",
                  describeInput(input), *changed, piece));
}

Tensor batchOf(const std::vector<Tensor>& rows) {
  Shape shape = rows.front().shape();
  shape.front() = std::ssize(rows);
  if (rows.front().type() == ElementType::String) {
    std::vector<std::string> strings;
    for (const Tensor& row : rows) std::ranges::copy(stringsOf(row), std::back_inserter(strings));
    return stringTensor(shape, std::move(strings));
  }
  Tensor batch(rows.front().type(), shape);
  auto next = batch.fill<char>().begin();
  for (const Tensor& row : rows) next = std::ranges::copy(row.bytes(), next).out;
  return batch;
}

}  // namespace

int64_t Binding::Input::fixedBatch() const {
  return cut.isRow && port.shape ? std::max<int64_t>(port.shape->front(), 0) : 0;
}

Tensor Binding::Input::read(int64_t piece) const {
  Shape stored = cut.stored;
  stored.insert(stored.begin(), cutsPerPiece);
  Shape fed = cut.fed;
  if (cut.isRow) fed.front() = cutsPerPiece;
  const int64_t place = piece % pieceCount();
  if (array.type == ElementType::String) {
    std::vector<std::string> strings(elementCount(stored));
    for (int64_t i = 0; i < std::ssize(strings); ++i)
      strings[i] = array.string(place * std::ssize(strings) + i);
    return stringTensor(fed, std::move(strings));
  }
  Tensor tensor(array.type, stored);
  if (tensor.size() > 0) array.values.read(place * tensor.byteSize(), tensor.fill<char>());
  if (!cut.axes.empty()) {
    std::vector<int64_t> axes{0};
    for (const int64_t axis : cut.axes) axes.push_back(axis + 1);
    tensor = transpose(tensor, axes);
  }
  refuseNan(tensor, port.name, piece);
  return convertFor(port, tensor.reshaped(fed), piece);
}

Binding::Binding(const SampleFile& file, const std::vector<Port>& inputs, Holds holds)
    : lines_(file.lines), notes_(file.notes) {
  if (file.arrays.empty()) throw InputError("It holds no samples.");
  const std::vector<Port> needed = dataInputs(inputs);
  const auto isInput = [&](const NamedArray& array) {
    return std::ranges::find(inputs, array.name, &Port::name) != inputs.end();
  };
  const bool lone = needed.size() == 1 && file.arrays.size() == 1 && !isInput(file.arrays.front());
  std::vector<std::pair<Port, Array>> given;
  std::vector<std::string> filled;
  for (const Port& input : inputs) {
    const bool isNeeded = std::ranges::find(needed, input.name, &Port::name) != needed.end();
    const auto found = lone && isNeeded ? file.arrays.begin()
                                        : std::ranges::find(file.arrays, input.name, &NamedArray::name);
    if (found != file.arrays.end()) {
      given.emplace_back(input, found->open());
    } else if (isNeeded) {
      refuseNames(file, needed, input);
    } else {
      filled.push_back(fmt::format("\"{}\"", input.name));
    }
  }
  if (std::ranges::all_of(given, [](const auto& pair) { return elementCount(pair.second.shape) == 0; })) {
    throw InputError(
        fmt::format("It holds no samples: {} is empty.", describeArray("", given.front().second)));
  }
  for (auto& [port, array] : given) addInput(port, std::move(array), file, holds);
  if (!countRowsOfOneBatch()) countWholeFeeds();
  if (pieceCount_ > kMostSamples) throw InputError(fmt::format("It holds over {} samples.", kMostSamples));
  if (holds == Holds::OneSample) return;

  std::vector<std::string> unused;
  for (const NamedArray& array : file.arrays) {
    if (!lone && !isInput(array))
      unused.push_back(array.name.empty() ? "the other columns" : fmt::format("\"{}\"", array.name));
  }
  if (!unused.empty()) notes_.push_back(fmt::format("The model has no input for {}.", listed(unused)));
  if (!filled.empty()) notes_.push_back(fmt::format("These inputs were filled in: {}.", listed(filled)));
}

void Binding::addInput(const Port& port, Array array, const SampleFile& file, Holds holds) {
  const auto cut = findCut(array.shape, port.shape, holds, file.fromText);
  const bool isText = array.type == ElementType::String;
  if (!cut || isText != (port.type == ElementType::String) || (isText && !cut->axes.empty())) {
    const std::string held = file.fromText ? fmt::format("rows of {}", counted(array.shape.back(), "number"))
                                           : describeArray("", array);
    throw InputError(fmt::format("The model wants {}, but the file holds {}. {}", describeInput(port), held,
                                 cut && cut->axes.empty() ? "Numbers and text do not stand in for each other."
                                 : file.fromText
                                     ? "Write one sample in each row."
                                     : "Axis 0 counts the samples, and the others must match the model's."));
  }
  checkSampleFits(8 * static_cast<double>(elementCount(cut->stored)));
  notes_.insert(notes_.end(), array.notes.begin(), array.notes.end());
  const bool isAsSaved = holds != Holds::OneSample && !file.fromText;
  if (array.type != port.type && isAsSaved) {
    notes_.push_back(
        fmt::format("\"{}\" was converted from {} to {}.", port.name, nameOf(array.type), nameOf(port.type)));
  }
  const Shape sample(cut->fed.begin() + (cut->isRow ? 1 : 0), cut->fed.end());
  if (sample != cut->stored && isAsSaved) {
    notes_.push_back(fmt::format("Samples of \"{}\" were {} from {} to {}.", port.name,
                                 cut->axes.empty() ? "reshaped" : "transposed", formatShape(cut->stored),
                                 formatShape(sample)));
  }
  inputs_.push_back({port, std::move(array), *cut});
}

// Where every input takes rows of the same batch, a piece is a row, and a feed may span files.
bool Binding::countRowsOfOneBatch() {
  const int64_t batch = std::ranges::max_element(inputs_, {}, &Input::fixedBatch)->fixedBatch();
  const int64_t rows = inputs_.front().cut.count;
  const bool alike = std::ranges::all_of(inputs_, [&](const Input& input) {
    return input.cut.isRow && input.cut.count == rows &&
           (input.fixedBatch() == 0 || input.fixedBatch() == batch);
  });
  if (!alike) return false;
  pieceCount_ = rows;
  piecesPerFeed_ = std::max<int64_t>(batch, 1);
  return true;
}

void Binding::countWholeFeeds() {
  for (Input& input : inputs_) {
    input.cutsPerPiece = std::max<int64_t>(input.fixedBatch(), 1);
    if (!input.cut.isRow || input.fixedBatch() > 0) continue;
    // An open batch follows a fixed one that has as many rows.
    for (const Input& other : inputs_) {
      if (other.cut.count == input.cut.count)
        input.cutsPerPiece = std::max(input.cutsPerPiece, other.fixedBatch());
    }
  }
  const Input& most = *std::ranges::max_element(inputs_, {}, &Input::pieceCount);
  pieceCount_ = most.pieceCount();
  for (const Input& input : inputs_) {
    if (input.pieceCount() == 0) {
      throw InputError(
          fmt::format("The model wants {}, but the file holds only {}. Give at least one whole batch.",
                      describeInput(input.port), describeArray("", input.array)));
    }
    if (input.pieceCount() == pieceCount_) {
      if (const int64_t left = input.cut.count % input.cutsPerPiece; left > 0) {
        notes_.push_back(fmt::format("The last {} of \"{}\" did not fill a batch.", counted(left, "row"),
                                     input.port.name));
      }
    } else if (input.cut.count == input.cutsPerPiece) {
      notes_.push_back(fmt::format("\"{}\" is given once, and goes with every sample.", input.port.name));
    } else {
      throw InputError(
          fmt::format(R"(It holds {} for "{}" but {} for "{}". Give every input the same number.)",
                      counted(pieceCount_, "sample"), most.port.name, input.pieceCount(), input.port.name));
    }
  }
}

bool Binding::gives(const std::string& input) const {
  return std::ranges::any_of(inputs_, [&](const Input& each) { return each.port.name == input; });
}

Feed Binding::read(int64_t piece) const {
  Feed feed;
  for (const Input& input : inputs_) feed[input.port.name] = input.read(piece);
  return feed;
}

std::string Binding::placeOf(int64_t piece) const {
  if (std::ssize(lines_) == pieceCount_) return fmt::format("line {}", lines_[piece]);
  const Input& most = *std::ranges::max_element(inputs_, {}, &Input::pieceCount);
  return pieceCount_ > 1 ? fmt::format("index {}", piece * most.cutsPerPiece) : "";
}

Feed joinPieces(std::span<const Feed> pieces) {
  if (pieces.size() == 1) return pieces.front();
  Feed feed;
  for (const auto& [name, first] : pieces.front()) {
    std::vector<Tensor> rows;
    for (const Feed& piece : pieces) {
      const auto row = piece.find(name);
      if (row == piece.end())
        throw InputError(fmt::format("Only some samples of a batch hold \"{}\".", name));
      if (row->second.shape() != first.shape()) {
        throw InputError(
            fmt::format("The model takes \"{}\" in batches of {}, which samples of {} and {} cannot share. "
                        "Give them one shape.",
                        name, pieces.size(), formatShape(first.shape()), formatShape(row->second.shape())));
      }
      rows.push_back(row->second);
    }
    feed[name] = batchOf(rows);
  }
  return feed;
}

}  // namespace quantscope
