#include "core/score/task/entities.h"

#include "core/data/input_roles.h"

namespace quantscope {

TagScheme::TagScheme(const NumberNames& names, std::optional<int64_t> usual) {
  std::map<std::string, int64_t> types;  // each by the first of its classes
  for (const auto& [number, name] : names) {
    if (isNamed(name, "o other outside none")) tags_[number] = {-1};
    if (name.size() < 3 || (name[1] != '-' && name[1] != '_') || !isNamed(name.substr(0, 1), "b i e s l u"))
      continue;
    const std::string mark = name.substr(0, 1);
    tags_[number] = {types.emplace(name.substr(2), number).first->second, isNamed(mark, "b s u"),
                     isNamed(mark, "e s l u")};
    marksRuns_ = true;
  }
  if (tags_.empty() && usual) tags_[*usual] = {-1};
}

Fingerprint TagScheme::identity() const {
  Fingerprint identity = 0;
  for (const auto& [number, tag] : tags_)
    identity = fingerprint(identity, number, tag.type, tag.begins, tag.ends);
  return identity;
}

std::vector<Entity> TagScheme::entitiesIn(std::span<const int64_t> classes) const {
  std::vector<Entity> entities;
  Tag previous{-1};
  for (int64_t i = 0; i < std::ssize(classes); ++i) {
    const auto known = tags_.find(classes[i]);
    const Tag tag = known == tags_.end() ? Tag{classes[i]} : known->second;
    if (tag.type >= 0 && (tag.begins || previous.ends || previous.type != tag.type))
      entities.push_back({i, i, tag.type});
    if (tag.type >= 0) entities.back().last = i;
    previous = tag;
  }
  return entities;
}

}  // namespace quantscope
