#pragma once

#include "core/study/layer_detail.h"
#include "ui/document/measurements.h"

namespace quantscope {

struct LayerInput {
  std::optional<InputActivations> activations;
  std::optional<Interval> clip;
};

// The selected layers, and a closer look at the one among them that the inspector shows.
class Focus : public QObject {
  Q_OBJECT

 public:
  explicit Focus(Document& document);

  const std::vector<size_t>& selection() const { return selection_; }  // ascending
  std::optional<size_t> layer() const { return layer_; }
  void select(std::vector<size_t> layers, std::optional<size_t> inspected);
  // Asks the tree to show and select these layers, which may be none.
  void reveal(const std::vector<size_t>& layers) { Q_EMIT revealRequested(layers); }

  // These are of layer(), and empty until they arrive.
  const Measured<LayerDetail>& detail() const { return detail_; }
  const Measured<std::vector<FormatTrial>>& formats() const { return formats_; }
  const Measured<LayerInput>& input() const { return input_; }
  void wantInput(bool wanted);  // only on request, since it calibrates

 Q_SIGNALS:
  void selectionChanged();
  void revealRequested(const std::vector<size_t>& layers);
  void detailChanged();  // or the input
  void formatsChanged();

 private:
  void forgetLayer();
  void lookAtDetail();
  void lookAtFormats();
  void lookAtInput();

  Document& document_;
  std::vector<size_t> selection_;
  std::optional<size_t> layer_;
  bool inputWanted_ = false;
  Measured<LayerDetail> detail_;
  Measured<std::vector<FormatTrial>> formats_;
  Measured<LayerInput> input_;
};

}  // namespace quantscope
