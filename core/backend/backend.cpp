#include "core/backend/backend.h"

#include <algorithm>
#include <tuple>

#include "core/base/error.h"

namespace quantscope {
namespace {

template <class Value>
bool allows(const std::vector<Value>& allowed, Value value) {
  return allowed.empty() || std::ranges::find(allowed, value) != allowed.end();
}

// Orders widths by their ratio to the wanted one; of two equally far, the wider comes first.
std::pair<double, bool> widthDistance(double wanted, double bits) {
  return {std::max(wanted, bits) / std::min(wanted, bits), bits < wanted};
}

Format nearestFormat(Format format, const std::vector<Format>& allowed) {
  const FormatInfo& wanted = infoOf(format);
  return std::ranges::min(allowed, {}, [&](Format candidate) {
    const FormatInfo& info = infoOf(candidate);
    return std::tuple(widthDistance(wanted.bits, info.bits), info.coding != wanted.coding,
                      info.isUnsigned() != wanted.isUnsigned());
  });
}

// Dynamic counts as float, the only other choice that needs no samples.
int widthOf(Activations activations) {
  using enum Activations;
  if (activations == UInt8 || activations == Int8) return 8;
  return activations == UInt16 || activations == Int16 ? 16 : 32;
}

}  // namespace

bool FormCase::hasPartialBlock() const {
  const auto& [kind, blockSize] = scheme.granularity;
  return kind == Granularity::Kind::Block && std::max(layout.outer, layout.inner) % blockSize != 0;
}

Scheme widenedToBytes(Scheme scheme) {
  scheme.format = Format::Int8;
  scheme.symmetry = Symmetry::Symmetric;
  scheme.reducedRange = true;
  if (scheme.granularity.kind == Granularity::Kind::Block) scheme.granularity = {};
  return scheme;
}

bool Backend::widens(const Scheme& scheme, const PreparedLayer* layer) const {
  const FormatInfo& format = infoOf(scheme.format);
  const bool isWhole = format.coding == Coding::Integer || scheme.format == Format::Binary;
  return foldsBeforeFusing && isWhole && format.bits < 8 && scheme.activations != Activations::Float &&
         obstacleToIntegers(widenedToBytes(scheme), layer).empty();
}

const Backend& backendOf(const Target& target) {
  for (const auto backend : {onnxRuntimeBackend, mobileBackend, wasmBackend, webGpuBackend, cudaBackend,
                             openVinoBackend, tensorRtBackend, qnnBackend}) {
    if (backend().name == target.backend) return backend();
  }
  throw Error("There is no backend " + std::string(target.backend) + ".");
}

Scheme constrain(const Scheme& scheme, const Target& target) {
  const SchemeLimits& limits = backendOf(target).limits;
  Scheme result = scheme;
  if (!allows(limits.formats, scheme.format)) result.format = nearestFormat(scheme.format, limits.formats);
  if (limits.symmetricWeightsOnly && !result.isSymmetric()) result.symmetry = Symmetry::Symmetric;
  const bool hasBlocks =
      result.granularity.kind == Granularity::Kind::Block && infoOf(result.format).hasScale();
  if (hasBlocks && !allows(limits.blockFormats, result.format)) result.granularity = {};
  if (!limits.blockSizes.empty() && allows(limits.blockFormats, result.format)) {
    const int64_t wanted = hasBlocks ? scheme.granularity.blockSize : limits.blockSizes.back();
    result.granularity = {
        Granularity::Kind::Block,
        std::ranges::min(limits.blockSizes, {}, [&](int64_t size) { return std::abs(size - wanted); })};
  }
  if (!allows(limits.activations, scheme.activations)) {
    result.activations = std::ranges::min(limits.activations, {}, [&](Activations candidate) {
      return widthDistance(widthOf(scheme.activations), widthOf(candidate));
    });
  }
  return result;
}

}  // namespace quantscope
