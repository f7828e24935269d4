#include "core/gradient/backpropagation.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/run/segmentation.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

class BackwardPass {
 public:
  BackwardPass(const Runner& runner, const Segmentation& parts, const Subset& subset,
               const Backpropagation& pass, const Progress& progress)
      : runner_(runner),
        parts_(parts),
        subset_(subset),
        pass_(pass),
        progress_(progress),
        values_(subset.count()),
        gradients_(subset.count()) {
    std::unordered_set<std::string> sources;
    for (size_t i = 0; i < pass.taps.size(); ++i) tapsOf_.emplace(*sources.insert(pass.taps[i].of).first, i);
    active_ = activeValues(*parts.network, std::move(sources));
  }

  void runForward(const Cuts& cuts) {
    std::vector<std::string> crossing;
    for (size_t i = 0; i < parts_.segments.size(); ++i) {
      for (const std::string& input : parts_.segments[i].slice.inputs) {
        if (firstReader_.emplace(input, i).second) crossing.push_back(input);
      }
    }
    std::vector<Feed> fresh(values_.size());
    std::vector<int64_t> sizes(values_.size());
    int64_t room = MemoryBudget::shared().workingBytes() / 4;
    const auto keep = [&](int64_t place) {
      Tensors tensors;
      for (const auto& [name, tensor] : fresh[place]) tensors.push_back(tensor);
      sizes[place] += bytesOf(tensors);
      room -= bytesOf(tensors);
      if (room < 0) spillIfPossible(tensors);
      auto tensor = tensors.begin();
      for (const auto& [name, original] : std::exchange(fresh[place], {})) values_[place][name] = *tensor++;
    };
    const auto onTap = [&](int64_t place, const std::string& name, const Tensor& tensor) {
      fresh[place][name] = tensor;
    };
    runner_.run({parts_.network, cuts, Optimization::Faithful, crossing}, subset_,
                {pass_.onOutputs, onTap, keep}, {"Running the float model"}, progress_);
    // In the largest, an axis is least likely to be of size 1 by chance.
    example_ = std::ranges::max_element(sizes) - sizes.begin();
  }

  BackwardFront runBackward() {
    for (const auto& [output, direction] : pass_.directionsOf(example_)) {
      const std::string& name = parts_.network->proto.graph().output(static_cast<int>(output)).name();
      if (active_.contains(name)) front_.carried.insert(name);
    }
    Stage stage(progress_, "Computing gradients", std::ssize(parts_.segments) * subset_.count());
    for (size_t index = parts_.segments.size(); index-- > 0;) {
      const Network forward = parts_.slicer.extract(parts_.segments[index].slice, values_[example_]);
      try {
        passBack(forward, stage);
      } catch (const InputError&) {
        throw;
      } catch (const Error& error) {
        front_.obstacles.insert(fmt::format("a part that does not run backward ({})", error.what()));
        giveUpBefore(index + 1);
        break;
      }
      for (Feed& values : values_)
        std::erase_if(values, [&](const auto& entry) { return firstReader_.at(entry.first) == index; });
    }
    return front_;
  }

 private:
  std::vector<size_t> tapsIn(const onnx::GraphProto& graph) const {
    std::vector<size_t> taps;
    const auto add = [&](const std::string& value) {
      for (auto [tap, end] = tapsOf_.equal_range(value); tap != end; ++tap) taps.push_back(tap->second);
    };
    for (const onnx::TensorProto& initializer : graph.initializer()) add(initializer.name());
    for (const onnx::NodeProto& node : graph.node()) std::ranges::for_each(node.output(), add);
    return taps;
  }

  void passBack(const Network& forward, Stage& stage) {
    if (forward.proto.graph().node().empty()) return;
    const std::vector<size_t> places = tapsIn(forward.proto.graph());
    std::vector<GradientTap> taps;
    taps.reserve(places.size());
    for (const size_t tap : places) taps.push_back(pass_.taps[tap]);
    const Network backward =
        backwardGraph(forward, exampleOf(forward, values_[example_], progress_), active_, taps, front_);
    if (backward.proto.graph().output().empty()) return;
    const auto session = runner_.load(backward);
    const bool starts = !std::exchange(started_, true);
    parallelFor(subset_.count(), [&](int64_t place) {
      if (starts) seed(place);
      const Feed results = runOne(*session, backward.proto.graph(), place);
      for (const size_t index : places) {
        const GradientTap& tap = pass_.taps[index];
        if (const auto gradient = results.find(tap.name()); gradient != results.end())
          pass_.onTap(place, index, gradient->second, tap.beside.empty() ? Tensor() : results.at(tap.beside));
      }
      stage.advance();
    });
    pass_.onComplete(places);
  }

  void seed(int64_t place) {
    for (const auto& [output, direction] : pass_.directionsOf(place))
      gradients_[place]
                [incomingGradientOf(parts_.network->proto.graph().output(static_cast<int>(output)).name())] =
                    direction;
  }

  Feed runOne(const Session& session, const onnx::GraphProto& graph, int64_t place) {
    Feed& carried = gradients_[place];
    Feed feed = values_[place];
    for (const onnx::ValueInfoProto& input : graph.input()) feed.insert(carried.extract(input.name()));
    Tensors outputs = session.run(feed, progress_, subset_.picks[place]);
    Feed results = values_[place];
    for (int i = 0; i < graph.output_size(); ++i) results[graph.output(i).name()] = std::move(outputs[i]);
    for (const std::string& value : front_.carried) {
      if (const auto gradient = results.find(GradientTap{value}.name()); gradient != results.end())
        carried[incomingGradientOf(value)] = gradient->second;
    }
    return results;
  }

  // The runtime refused a backward graph, so nothing is known of this segment and those before it.
  void giveUpBefore(size_t end) {
    for (const Segment& segment : std::span(parts_.segments).first(end))
      front_.lost.insert(segment.defined.begin(), segment.defined.end());
  }

  const Runner& runner_;
  const Segmentation& parts_;
  const Subset& subset_;
  const Backpropagation& pass_;
  const Progress& progress_;
  std::multimap<std::string, size_t> tapsOf_;
  std::unordered_set<std::string> active_;
  std::unordered_map<std::string, size_t> firstReader_;  // the segment
  std::vector<Feed> values_;                             // between the segments, for each sample
  std::vector<Feed> gradients_;                          // likewise
  int64_t example_ = 0;
  BackwardFront front_;
  bool started_ = false;
};

}  // namespace

BackwardFront backpropagate(const Runner& runner, const std::shared_ptr<const Network>& network,
                            const Cuts& cuts, const Subset& subset, const Backpropagation& pass,
                            const Progress& progress) {
  const Segmentation parts(network, cuts);
  BackwardPass backward(runner, parts, subset, pass, progress);
  backward.runForward(cuts);
  return backward.runBackward();
}

}  // namespace quantscope
