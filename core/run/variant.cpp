#include "core/run/variant.h"

#include <algorithm>

#include "core/run/segmentation.h"

namespace quantscope {

Variant::Variant(std::shared_ptr<const Segmentation> parts, Optimization optimization, Revision revision)
    : parts_(std::move(parts)), optimization_(optimization), revision_(std::move(revision)) {
  Fingerprint chain = 0;
  for (const Segment& segment : parts_->segments) {
    Fingerprint changes = 0;
    for (const std::string& value : segment.defined) {
      if (const Fingerprint change = revision_.changeOf ? revision_.changeOf(value) : 0)
        changes = fingerprint(changes, value, change);
    }
    const Fingerprint identity = fingerprint(segment.content, changes, optimization);
    chain = fingerprint(chain, identity, segment.crossingIdentity);
    links_.push_back({&segment, changes != 0, mix(identity, segment.tapsIdentity), chain});
  }
}

Variant::Variant(std::shared_ptr<const Network> network, const Cuts& cuts, Optimization optimization,
                 const std::vector<std::string>& taps)
    : Variant(std::make_shared<Segmentation>(std::move(network),
                                             optimization == Optimization::Default ? Cuts() : cuts, taps),
              optimization) {}

size_t Variant::boundariesSharedWith(const Variant& other) const {
  const auto differing = std::ranges::mismatch(links_, other.links_, {}, &Link::chain, &Link::chain);
  return std::min<size_t>(differing.in1 - links_.begin(), links_.size() - 1);
}

Network Variant::networkOf(const Link& link, const Feed& example) const {
  Network part = parts_->slicer.extract(link.segment->slice, example);
  if (link.revised) part = revision_.apply(std::move(part));
  if (optimization_ != Optimization::Default) return part;
  const auto& declared = parts_->network->proto.graph().input();
  for (onnx::ValueInfoProto& input : *part.proto.mutable_graph()->mutable_input()) {
    const auto found = std::ranges::find(declared, input.name(), &onnx::ValueInfoProto::name);
    if (found != declared.end()) input = *found;
  }
  return part;
}

}  // namespace quantscope
