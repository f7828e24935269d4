#include "core/export/proof.h"

#include <fmt/format.h>

#include <array>

#include "core/base/text.h"

namespace quantscope {

std::string nameOf(Proof::Kind kind) {
  return std::array{"documented", "compiled", "ran"}.at(static_cast<size_t>(kind));
}

std::string describe(const Proof& proof) {
  if (proof.kind == Proof::Kind::Ran) return "Ran in the target's runtime, " + describe(*proof.runtime);
  std::string text =
      proof.kind == Proof::Kind::Compiled
          ? fmt::format("Compiled for {}, and not run there", describe(*proof.runtime))
          : fmt::format("Follows the documentation of {}, and was not run there", proof.target);
  if (proof.partition) text += ". It takes " + describe(*proof.partition);
  return proof.obstacle.empty() ? text : text + ". " + proof.obstacle;
}

std::string describe(const Partition& partition) {
  std::vector<std::string> left;
  left.reserve(partition.left.size());
  for (const auto& [op, count] : partition.left) left.push_back(fmt::format("{} {}", count, op));
  std::string text = left.empty() ? "the whole graph" : counted(partition.taken, "node");
  if (partition.parts > 0) text += " in " + counted(partition.parts, "part");
  return left.empty() ? text : fmt::format("{}, and leaves {}", text, listed(left, 8));
}

}  // namespace quantscope
