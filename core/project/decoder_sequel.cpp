#include "core/project/decoder_sequel.h"

#include <fmt/format.h>

#include "core/formats/convert.h"
#include "core/gradient/backpropagation.h"
#include "core/gradient/branches.h"
#include "core/gradient/graph_builder.h"
#include "core/gradient/spelling/spelling.h"
#include "core/project/decoder_samples.h"
#include "core/quantize/quantizer.h"
#include "core/score/directions.h"
#include "core/score/sequel.h"
#include "core/study/measure.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

constexpr const char* kReadStates = "encoder_hidden_states/read";

// Only a node's output can be tapped.
std::shared_ptr<const Network> withStatesRead(const Network& decoder) {
  auto network = std::make_shared<Network>(spellOutFusedOperators(decoder).value_or(decoder));
  auto& nodes = *network->proto.mutable_graph()->mutable_node();
  for (onnx::NodeProto& node : nodes)
    std::ranges::replace(*node.mutable_input(), kEncoderStates, kReadStates);
  *nodes.Add() = makeNode("Identity", {std::string(kEncoderStates)}, kReadStates);
  std::rotate(nodes.pointer_begin(), nodes.pointer_end() - 1, nodes.pointer_end());
  return network;
}

Data wholeSequences(const Sequences& sequences) {
  const SharedSamples whole = generatedSamples(sequences, sequences.writers().starter, /*areWhole=*/true);
  return {whole, whole};
}

class DecoderSequel : public Sequel {
 public:
  DecoderSequel(const Sequences& sequences, const Progress& progress)
      : output_(statesAmong(*sequences.writers().encoder)),
        decoder_(sequences.writers().starter, wholeSequences(sequences)),
        objective_(objectiveOf(decoder_, {.task = TaskKind::LanguageModel}, progress)) {}

  std::string description() const override {
    return fmt::format("encoder (by the next-token scores of the float {})",
                       decoder_.model().path.filename().string());
  }

  size_t output() const override { return output_; }

  SampleStatistics read(int64_t sample, const Tensor& expected, const Tensor& actual) const override {
    Feed feed = samples().read(sample);
    Tensor& fed = feed.at(std::string(kEncoderStates));
    const auto after = [&, forward = forwardThrough(decoder_.sharedModel())](const Tensor& states) {
      fed = convert(states, fed.type());
      return forward(feed, sample, {});
    };
    const Tensors own = after(expected);
    return objective_->read(samples(), sample, own,
                            actual.shape() == expected.shape() ? after(actual) : Tensors(own.size()));
  }

  std::map<int64_t, Tensor> directions(std::span<const int64_t> picks,
                                       const Progress& progress) const override {
    const Preparer& preparer = decoder_.quantizer().preparer();
    Preparation preparation = Preparation::forCalibration();
    preparation.opset = kGradientOpset;
    const auto folded = preparer.prepare(preparation, progress);
    if (folded->network->opset() < kGradientOpset) return {};
    std::map<int64_t, Tensor> found;
    for (const int64_t sample : picks) found[sample];
    const Subset subset{&samples(), {picks.begin(), picks.end()}};
    for (const Path& path : pathsTaken(preparer.runner(), {folded->network, subset}, folded->cuts, progress))
      sendBack(path, found, progress);
    const bool isWhole =
        std::ranges::all_of(found, [](const auto& entry) { return entry.second.size() > 0; });
    return isWhole ? found : std::map<int64_t, Tensor>();
  }

 private:
  const Samples& samples() const { return *decoder_.data().calibration; }

  void sendBack(const Path& path, std::map<int64_t, Tensor>& found, const Progress& progress) const {
    const Runner& runner = decoder_.quantizer().preparer().runner();
    const PreparedModel graph(decoder_.model(), withStatesRead(*path.network));
    const Variant variant = graph.variant();
    const std::vector<int64_t>& picks = path.subset.picks;
    const Directions atLogits(*objective_, Aim::Steady, path.subset, [&](int64_t sample) {
      return runner.referenceOutputs(variant, samples(), sample, progress);
    });
    const Backpropagation pass{
        .taps = {{kReadStates}},
        .directionsOf = [&](int64_t place) { return atLogits.of(picks[place]); },
        .onOutputs =
            [&](int64_t place, Tensors outputs) {
              runner.keepReference(variant, samples(), picks[place], std::move(outputs));
            },
        .onTap = [&](int64_t place, size_t, const Tensor& gradient,
                     const Tensor&) { spillIfPossible({&(found.at(picks[place]) = gradient), 1}); },
        .onComplete = [](std::span<const size_t>) {}};
    if (backpropagate(runner, graph.network, graph.cuts, path.subset, pass, progress)
            .lost.contains(kReadStates))
      found.at(picks.front()) = {};
  }

  size_t output_;
  Workspace decoder_;
  std::shared_ptr<const Objective> objective_;
};

}  // namespace

std::shared_ptr<const Sequel> decoderSequel(const Sequences& sequences, const Progress& progress) {
  sequences.at(0, progress);
  return std::make_shared<DecoderSequel>(sequences, progress);
}

}  // namespace quantscope
