#include "ui/document/edits.h"

#include <algorithm>
#include <numeric>

#include "core/base/text.h"
#include "core/plan/target.h"
#include "ui/document/reviews.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr int kLongestNameInStep = 40;

QString subjectOf(const Model& model, std::span<const size_t> layers) {
  if (layers.size() != 1) return shown(counted(layers.size(), "layer"));
  const QString name = shown(model.layers[layers.front()].title);
  return name.size() > kLongestNameInStep ? "…" + name.right(kLongestNameInStep) : name;
}

// The step's name is `verb`, the layers, then `rest`.
void editEach(Document& document, std::span<const size_t> layers, const QString& verb, const QString& rest,
              const std::function<void(Plan&, size_t layer)>& change) {
  if (!document.isOpen()) return;
  const std::vector<size_t> chosen = quantizableAmong(document.model(), layers);
  Plan plan = document.plan();
  for (const size_t layer : chosen) change(plan, layer);
  document.edit(verb + " " + subjectOf(document.model(), chosen) + rest, std::move(plan));
}

}  // namespace

void changeWidth(Scheme& scheme, const Width& width, const Scheme& defaults) {
  if (infoOf(scheme.format).bits == width.bits) return;
  const bool isUnsigned = infoOf(scheme.format).isUnsigned() || infoOf(defaults.format).isUnsigned();
  changeFormat(scheme, isUnsigned ? width.unsignedFormat : width.format, defaults);
}

void editLayers(Document& document, std::span<const size_t> layers, const QString& value,
                const SchemeChange& change) {
  editEach(document, layers, "Set", " to " + value,
           [&](Plan& plan, size_t layer) { editScheme(plan, document.model().layers[layer], change); });
}

void setFormat(Document& document, std::span<const size_t> layers, Format format) {
  editLayers(document, layers, shown(nameOf(format)),
             [&](Scheme& scheme) { changeFormat(scheme, format, document.plan().defaults); });
}

void setWidth(Document& document, std::span<const size_t> layers, const Width& width) {
  editLayers(document, layers, shown(counted(width.bits, "bit")),
             [&](Scheme& scheme) { changeWidth(scheme, width, document.plan().defaults); });
}

void resetLayers(Document& document, std::span<const size_t> layers) {
  editEach(document, layers, "Reset", "",
           [&](Plan& plan, size_t layer) { plan.layers.erase(document.model().layers[layer].id); });
}

void setPinned(Document& document, std::span<const size_t> layers, bool pinned) {
  editEach(document, layers, pinned ? "Pin" : "Unpin", "",
           [&](Plan& plan, size_t layer) { pin(plan, document.model().layers[layer], pinned); });
}

void shareScale(Document& document, std::span<const size_t> layers, bool shared) {
  const std::string group = shared ? unusedScaleGroup(document.plan()) : "";
  editLayers(document, layers, shared ? "one shared scale" : "separate scales",
             [&](Scheme& scheme) { changeScaleGroup(scheme, group, document.plan().defaults); });
}

void applySuggestions(Document& document, std::span<const size_t> layers) {
  editEach(document, layers, "Apply suggestions to", "", [&](Plan& plan, size_t index) {
    if (const Suggestion* suggestion = document.reviews().suggestionFor(index))
      assignScheme(plan, document.model().layers[index], suggestion->scheme);
  });
}

void applyAllSuggestions(Document& document) {
  std::vector<size_t> layers(document.model().layers.size());
  std::iota(layers.begin(), layers.end(), 0);
  std::erase_if(layers, [&](size_t layer) {
    return document.plan().pinned.contains(document.model().layers[layer].id);
  });
  applySuggestions(document, layers);
}

void editDefaults(Document& document, const QString& value, const SchemeChange& change) {
  Scheme defaults = document.plan().defaults;
  change(defaults);
  document.edit("Set the default to " + value, withDefaults(document.plan(), defaults));
}

void setPrecision(Document& document, Precision precision) {
  Plan plan = document.plan();
  plan.precision = precision;
  document.edit("Compute in " + shown(nameOf(precision)), std::move(plan));
}

void setTarget(Document& document, std::string_view target) {
  document.edit("Set the target to " + shown(target), withTarget(document.plan(), findTarget(target)));
}

std::vector<size_t> quantizableAmong(const Model& model, std::span<const size_t> layers) {
  std::vector<size_t> chosen;
  std::ranges::copy_if(layers, std::back_inserter(chosen),
                       [&](size_t layer) { return model.layers[layer].quantizable; });
  return chosen;
}

bool areAllPinned(const Document& document, std::span<const size_t> layers) {
  const std::vector<size_t> chosen = quantizableAmong(document.model(), layers);
  return !chosen.empty() && std::ranges::all_of(chosen, [&](size_t layer) {
    return document.plan().pinned.contains(document.model().layers[layer].id);
  });
}

}  // namespace quantscope
