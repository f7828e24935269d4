#include "core/prepare/references.h"

#include "core/model/slicer.h"

namespace quantscope {

bool References::exposesScores() const {
  return *exposes_.get(0, [&] { return withScoresExposed(*model_.network) != nullptr; });
}

std::shared_ptr<const Network> References::exposed(std::shared_ptr<const Network> network) const {
  auto more = exposesScores() ? withScoresExposed(*network) : nullptr;
  return more ? std::move(more) : std::move(network);
}

Variant References::variantOf(const Model& file, Optimization optimization) const {
  return {exposed(file.network), chooseCuts(*file.network, constantValues(*file.network)), optimization};
}

std::shared_ptr<const Variant> References::reference(Optimization optimization,
                                                     const Progress& progress) const {
  return variants_.get(fingerprint(optimization), [&] {
    const auto plain = preparer_.prepare({}, progress);
    return exposesScores() ? Variant(exposed(plain->network), plain->cuts, optimization)
                           : Variant(plain->segmentation, optimization);
  });
}

std::shared_ptr<const Objective> References::objective(const Judging& judging, const Samples& samples,
                                                       const Progress& progress) const {
  const LabelKind labels =
      samples.labelKind != LabelKind::None ? samples.labelKind : kindOfLabels(samples.labels);
  return objectives_.get(fingerprint(identityOf(judging), samples.identity, labels), [&] {
    const auto outputs = preparer_.runner().referenceOutputs(*reference(Optimization::Faithful, progress),
                                                             samples, 0, progress);
    return Objective(model_, judging, labels, *outputs);
  });
}

Scorer References::scorer(std::shared_ptr<const Objective> objective, const Progress& progress,
                          Optimization optimization) const {
  return {preparer_.runner(), std::move(objective), *reference(optimization, progress), statistics_};
}

Scorer References::scorerAfterCalibration(std::shared_ptr<const Objective> objective,
                                          const Progress& progress) const {
  Scorer result = scorer(std::move(objective), progress);
  const auto isHalf = [](const Layer& layer) { return layer.source.type == ElementType::Float16; };
  if (!exposesScores() && std::ranges::none_of(model_.layers, isHalf))
    result.reference = preparer_.prepare(Preparation::forCalibration(), progress)->variant();
  return result;
}

}  // namespace quantscope
