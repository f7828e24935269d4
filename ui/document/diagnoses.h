#pragma once

#include <set>

#include "core/export/verdict.h"
#include "core/study/diagnose/explanation.h"
#include "core/study/diagnose/quantized_layers.h"
#include "ui/document/measurements.h"

namespace quantscope {

// A quantized file that the views show in place of the plan.
struct ComparedFile {
  std::shared_ptr<const Model> model;
  std::vector<QuantizedLayer> layers;
  std::vector<const QuantizedLayer*> ofFloatLayer;  // by Model::layers; null where none matches
  Verdict verdict;
};

// Where the error is born, what it breaks, and what the plan buys. Each is measured only while a view wants
// it.
class Diagnoses : public QObject {
  Q_OBJECT

 public:
  explicit Diagnoses(Document& document);

  void want(JobKind kind, const QObject* view, bool wanted);  // Path, Broken or Times

  const Measured<ErrorPath>& path() const { return path_; }
  void traceSample(std::optional<int64_t> sample);  // none: an even few

  const Measured<std::vector<Answers>>& broken() const { return broken_; }
  void listOnlyFlipped(bool onlyFlipped);

  const Measured<std::optional<LayerTimes>>& times() const {
    return times_;
  }  // none if it does not run whole

  bool hasTimes() const;  // of the present plan, or about to be replaced by those

  // Of the variant on show; null until it is known on all samples, or if the model does not run.
  const Quality* quality() const;

  const std::vector<QuantizedLayer>& ownQuantizedLayers() const { return ownLayers_; }  // of the open model
  const ComparedFile* compared() const { return compared_.get(); }
  void compareWith(const std::filesystem::path& file);
  void backToPlan();

 Q_SIGNALS:
  void pathChanged();
  void brokenChanged();
  void timesChanged();
  void fileChanged();  // the compared one, or the open model's own layers

 private:
  bool isDue(JobKind kind, bool isCurrent) const;
  void restart(JobKind kind);
  void adopt(std::shared_ptr<const ComparedFile> compared);
  void survey();
  void tracePath();
  void findBroken();
  void timeLayers();

  Document& document_;
  std::map<JobKind, std::set<const QObject*>> views_;
  Measured<ErrorPath> path_;
  std::optional<int64_t> sample_;
  Measured<std::vector<Answers>> broken_;
  bool onlyFlipped_ = false;
  Measured<std::optional<LayerTimes>> times_;
  std::vector<QuantizedLayer> ownLayers_;
  std::shared_ptr<const ComparedFile> compared_;
};

}  // namespace quantscope
