#pragma once

#include <functional>
#include <memory>

#include "core/run/cuts.h"
#include "core/runtime/session.h"

namespace quantscope {

struct Segment;
struct Segmentation;

// Changes that are made to a segment as it is loaded, so that the segments which stay the same cost nothing.
struct Revision {
  // Of an initializer, or of the node with this first output; 0 if it stays.
  std::function<Fingerprint(const std::string& value)> changeOf;
  std::function<Network(Network part)> apply;
};

// A graph as the Runner takes it: a chain of segments, each known by what it computes. Variants share the
// work on the segments that they have in common.
class Variant {
 public:
  struct Link {
    const Segment* segment = nullptr;
    bool revised = false;
    Fingerprint identity = 0;  // of its session
    Fingerprint chain = 0;     // of all that the boundary after it follows from; taps play no part
  };

  explicit Variant(std::shared_ptr<const Segmentation> parts,
                   Optimization optimization = Optimization::Faithful, Revision revision = {});
  // `taps` are values of the main graph that an Observer gets. At the Default level the network stays whole
  // and keeps its declared shapes, which a provider may need to compile it.
  Variant(std::shared_ptr<const Network> network, const Cuts& cuts,
          Optimization optimization = Optimization::Faithful, const std::vector<std::string>& taps = {});

  Fingerprint identity() const { return links_.back().chain; }
  size_t boundariesSharedWith(const Variant& other) const;

  const Segmentation& parts() const { return *parts_; }
  const std::vector<Link>& links() const { return links_; }
  Optimization optimization() const { return optimization_; }
  Network networkOf(const Link& link, const Feed& example) const;

 private:
  std::shared_ptr<const Segmentation> parts_;
  Optimization optimization_;
  Revision revision_;
  std::vector<Link> links_;
};

}  // namespace quantscope
