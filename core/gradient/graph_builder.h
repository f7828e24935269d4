#pragma once

#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "core/model/graph.h"

// Arithmetic that writes itself into a graph, in operators of opset 18 or later.
namespace quantscope {

inline constexpr int kGradientOpset = 18;

using Ints = std::vector<int64_t>;

class GraphBuilder;
struct Term;

// NOLINTBEGIN(google-explicit-constructor): so that rules read as formulas
struct Attribute {
  Attribute(const char* name, int64_t value);
  Attribute(const char* name, const char* value);
  Attribute(const char* name, const Ints& values);
  Attribute(onnx::AttributeProto given) : proto(std::move(given)) {}

  onnx::AttributeProto proto;
};
using Attributes = std::vector<Attribute>;

// A value, or a constant: a float32 scalar, or a vector of int64. The default is an absent input.
struct Operand {
  Operand() = default;
  Operand(const Term& term);
  Operand(double number);
  Operand(const Ints& numbers);
  Operand(Tensor tensor) : value(std::move(tensor)) {}

  std::variant<std::string, Tensor> value;
};
// NOLINTEND(google-explicit-constructor)

// A value of the graph.
struct Term {
  // The result of an operator whose first input is this.
  Term apply(const char* op, std::vector<Operand> others = {}, const Attributes& attributes = {}) const;

  Term shape() const;
  Term shape(int64_t first, int64_t end) const;  // of these axes
  Term cast(ElementType type = ElementType::Float32) const;
  Term reshape(const Operand& shape) const;  // in which 0 keeps a size, as in ONNX
  Term reshapeLike(const Term& other) const;
  Term transpose(const Ints& permutation) const;
  Term slice(const Operand& start, const Operand& end, int64_t axis) const;
  Term concat(std::vector<Operand> others, int64_t axis = 0) const;
  // These two keep the axes.
  Term sum(const Ints& axes) const;
  Term mean(const Ints& axes) const;

  GraphBuilder* graph = nullptr;
  std::string name;
};

Term operator+(const Term& left, const Operand& right);
Term operator-(const Term& left, const Operand& right);
Term operator*(const Term& left, const Operand& right);
Term operator/(const Term& left, const Operand& right);
Term operator-(double left, const Term& right);
// 1 where it holds, and else 0, as float32.
Term operator>(const Term& left, const Operand& right);
Term operator<(const Term& left, const Operand& right);

// Appends to a network's main graph, and writes nothing twice.
class GraphBuilder {
 public:
  // No value of the network may start with `prefix`.
  GraphBuilder(Network& network, std::string prefix) : network_(network), prefix_(std::move(prefix)) {}

  Term of(const Operand& operand);
  Term operator[](const std::string& value) { return {this, value}; }
  // Its last output, of so many.
  Term add(const char* op, const std::vector<Operand>& inputs, const Attributes& attributes, int outputs = 1);
  Term range(const Term& start, const Term& end);  // of int64; each bound has one element
  void define(const std::string& name, const Term& term);

 private:
  Network& network_;
  std::string prefix_;
  std::unordered_map<Fingerprint, std::string> written_;
};

Ints axesBetween(int64_t first, int64_t end);
Attributes attributesOf(const onnx::NodeProto& node, std::string_view names = {});  // all, or those named

}  // namespace quantscope
