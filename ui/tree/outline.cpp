#include "ui/tree/outline.h"

#include <algorithm>
#include <map>

#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

// The name without the leading parts that its groups already say.
std::string_view belowScope(std::string_view name, const std::vector<std::string>& scope) {
  constexpr std::string_view kSeparators = "./";
  const auto dotted = [](char c) { return c == '/' ? '.' : c; };
  // What all layers start with gets no group, and goes too.
  if (!scope.empty() && !name.starts_with(scope.front())) {
    const auto first = std::ranges::search(name, "." + scope.front() + ".", {}, dotted, dotted);
    if (!first.empty()) name = {first.begin(), name.end()};
  }
  for (const std::string& group : scope) {
    const size_t start = std::min(name.find_first_not_of(kSeparators), name.size());
    const size_t end = start + group.size();
    if (end + 1 >= name.size() ||
        !std::ranges::equal(name.substr(start, group.size()), group, {}, dotted, dotted))
      continue;
    if (kSeparators.find(name[end]) != std::string_view::npos) {
      name.remove_prefix(end + 1);
    } else if (group.ends_with('_')) {  // as inlining writes its prefixes
      name.remove_prefix(end);
    }
  }
  return name;
}

void mergeLoneMembers(Row& group, const Model& model) {
  for (Row*& member : group.members) {
    while (member->members.size() == 1) {
      Row* lone = member->members.front();
      if (lone->isGroup()) {
        lone->label = member->label + "/" + lone->label;
      } else if (const QString joined = member->label + "." + lone->label;
                 shown(model.layers[lone->layer].title).endsWith(joined)) {
        lone->label = joined;
      } else if (!lone->label.contains(member->label)) {
        lone->label = member->label + " · " + lone->label;
      }
      member = lone;
    }
    member->parent = &group;
    mergeLoneMembers(*member, model);
  }
}

void prune(Row& row, bool inMatchingGroup, const std::function<bool(size_t)>& matches,
           const std::function<bool(const QString&)>& matchesText) {
  row.children.clear();
  row.layers.clear();
  for (Row* member : row.members) {
    const bool named = inMatchingGroup || matchesText(member->label);
    prune(*member, named, matches, matchesText);
    if (!member->isGroup() && (named || matches(member->layer))) member->layers = {member->layer};
    if (member->layers.empty()) continue;
    member->position = static_cast<int>(row.children.size());
    row.children.push_back(member);
    row.layers.insert(row.layers.end(), member->layers.begin(), member->layers.end());
  }
}

}  // namespace

Outline::Outline(const Model& model, bool grouped, bool withKept) : byLayer_(model.layers.size()) {
  const std::vector<std::string> noScope;
  std::map<std::pair<const Row*, std::string_view>, Row*> groups;
  for (size_t index = 0; index < model.layers.size(); ++index) {
    const Layer& layer = model.layers[index];
    if (!layer.quantizable && !withKept) continue;
    const std::vector<std::string>& scope = grouped ? layer.scope : noScope;
    Row* parent = root_;
    for (const std::string& name : scope) {
      Row*& group = groups[{parent, name}];
      if (group == nullptr) group = &add(*parent, shown(name));
      parent = group;
    }
    byLayer_[index] = &add(*parent, shown(belowScope(layer.title, scope)));
    byLayer_[index]->layer = index;
  }
  mergeLoneMembers(*root_, model);
}

Row& Outline::add(Row& parent, QString label) {
  Row& row = rows_.emplace_back(Row{std::move(label), &parent});
  parent.members.push_back(&row);
  return row;
}

const Row* Outline::rowOf(size_t layer) const {
  const Row* row = layer < byLayer_.size() ? byLayer_[layer] : nullptr;
  return row && !row->layers.empty() ? row : nullptr;
}

void Outline::filter(const std::function<bool(size_t)>& matches,
                     const std::function<bool(const QString&)>& matchesText) {
  prune(*root_, false, matches, matchesText);
}

template <class Key>
void Outline::sort(const std::function<std::optional<Key>(const Row&)>& keyOf, bool descending) {
  std::vector<std::pair<std::optional<Key>, Row*>> keyed;
  for (Row& group : rows_) {
    keyed.clear();
    for (Row* child : group.children) keyed.emplace_back(keyOf(*child), child);
    std::ranges::stable_sort(keyed, [&](const auto& a, const auto& b) {
      if (!a.first || !b.first) return a.first.has_value() && !b.first.has_value();
      return descending ? *b.first < *a.first : *a.first < *b.first;
    });
    for (size_t position = 0; position < keyed.size(); ++position) {
      group.children[position] = keyed[position].second;
      group.children[position]->position = static_cast<int>(position);
    }
  }
}

template void Outline::sort<double>(const std::function<std::optional<double>(const Row&)>&, bool);
template void Outline::sort<QString>(const std::function<std::optional<QString>(const Row&)>&, bool);

}  // namespace quantscope
