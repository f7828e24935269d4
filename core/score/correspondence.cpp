#include "core/score/correspondence.h"

#include <fmt/format.h>

#include "core/base/text.h"
#include "core/formats/convert.h"
#include "core/score/task/output_roles.h"

namespace quantscope {
namespace {

std::string namesOf(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(fmt::format("{} ({})", port.name, describe(port)));
  return names.empty() ? "none" : listed(names, 6);
}

bool shapesAgree(const Port& a, const Port& b) {
  if (!a.shape || !b.shape) return true;
  return std::ranges::equal(*a.shape, *b.shape,
                            [](int64_t x, int64_t y) { return x < 0 || y < 0 || x == y; });
}

// For each port of the original, the index of its counterpart: by name, and the rest in their order.
std::vector<size_t> pairPorts(const Model& original, const Model& changed, std::vector<Port> Model::* side,
                              std::string_view noun) {
  const std::vector<Port>& ours = original.*side;
  const std::vector<Port>& theirs = changed.*side;
  const auto placeIn = [](const std::vector<Port>& ports, const Port& port) -> size_t {
    return std::ranges::find(ports, port.name, &Port::name) - ports.begin();
  };
  std::vector<size_t> pairs;
  pairs.reserve(ours.size());
  size_t renamed = 0;
  for (const Port& port : ours) {
    size_t place = placeIn(theirs, port);
    if (place == theirs.size()) {
      while (renamed < theirs.size() && placeIn(ours, theirs[renamed]) < ours.size()) ++renamed;
      place = renamed++;
    }
    pairs.push_back(place);
  }
  bool agree = ours.size() == theirs.size();
  for (size_t i = 0; agree && i < ours.size(); ++i)
    agree = pairs[i] < theirs.size() && shapesAgree(ours[i], theirs[pairs[i]]);
  if (agree) return pairs;
  throw InputError(
      fmt::format("The models cannot be compared, because their {} differ. {} has {}; {} has {}.", noun,
                  original.path.string(), namesOf(ours), changed.path.string(), namesOf(theirs)));
}

class Refitted : public Samples {
 public:
  Refitted(const Samples& samples, const Correspondence& correspondence, const Model& changed)
      : samples_(&samples), correspondence_(correspondence) {
    identity = samples_->identity;
    for (const Port& input : changed.inputs) identity = fingerprint(identity, input.name, input.type);
    synthetic = samples_->synthetic;
  }

  int64_t count() const override { return samples_->count(); }
  Feed read(int64_t index) const override { return correspondence_.feedFor(samples_->read(index)); }
  std::string nameOf(int64_t index) const override { return samples_->nameOf(index); }

 private:
  const Samples* samples_;
  const Correspondence& correspondence_;
};

}  // namespace

Correspondence::Correspondence(const Model& original, const Model& changed)
    : original_(original),
      changed_(changed),
      inputs_(pairPorts(original, changed, &Model::inputs, "inputs")),
      outputs_(pairPorts(original, changed, &Model::outputs, "outputs")) {
  const std::vector<OutputRole> theirs = findOutputRoles(changed);
  const std::vector<OutputRole> ours = findOutputRoles(original);
  for (size_t i = 0; i < ours.size(); ++i) {
    if (ours[i].scores) outputs_.push_back(theirs[outputs_[i]].scores.value_or(SIZE_MAX));
  }
}

Feed Correspondence::feedFor(const Feed& feed) const {
  Feed result;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Port& port = changed_.inputs[inputs_[i]];
    const Tensor& tensor = feed.at(original_.inputs[i].name);
    result[port.name] = isFloat(port.type) && isFloat(tensor.type()) ? convert(tensor, port.type) : tensor;
  }
  return result;
}

std::unique_ptr<Samples> Correspondence::samplesFor(const Samples& samples) const {
  auto refitted = std::make_unique<Refitted>(samples, *this, changed_);
  refitted->streams = samples.streams;
  for (auto& [input, output] : refitted->streams.feedback) {
    const auto ours = std::ranges::find(original_.inputs, input, &Port::name);
    input = changed_.inputs[inputs_.at(ours - original_.inputs.begin())].name;
    output = outputs_.at(output);
  }
  return refitted;
}

Execution Correspondence::adapt(Execution changed) const {
  return [this, changed = std::move(changed)](const Subset& subset, const Observer& observer) {
    const auto reorder = [&](int64_t place, const Tensors& outputs) {
      Tensors ordered;
      for (const size_t index : outputs_)
        ordered.push_back(index < outputs.size() ? outputs[index] : Tensor());
      observer.onOutputs(place, std::move(ordered));
    };
    changed({samplesFor(*subset.samples).get(), subset.picks}, {reorder});
  };
}

}  // namespace quantscope
