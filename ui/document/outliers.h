#pragma once

#include "core/study/diagnose/outlier_map.h"
#include "ui/document/measurements.h"

namespace quantscope {

// How far each input channel reaches, whatever the plan. Real samples are run for it unasked.
class Outliers : public QObject {
  Q_OBJECT

 public:
  using Inputs = std::vector<std::optional<InputActivations>>;
  struct Channel {
    OutlierMap::Of of;
    size_t layer;
    size_t channel;
    Histogram values;
  };

  explicit Outliers(Document& document);

  const std::shared_ptr<const Inputs>& inputs() const { return inputs_; }  // empty until they are known
  const OutlierMap* map(OutlierMap::Of of) const;                          // null likewise
  void want(OutlierMap::Of of);

  const std::optional<Channel>& channel() const { return channel_; }
  void inspect(OutlierMap::Of of, size_t layer, size_t channel);

 Q_SIGNALS:
  void mapChanged();
  void channelChanged();

 private:
  void mapActivations();

  Document& document_;
  bool wanted_ = false;
  std::shared_ptr<const Inputs> inputs_ = std::make_shared<const Inputs>();
  std::map<OutlierMap::Of, OutlierMap> maps_;
  std::optional<Channel> channel_;
};

}  // namespace quantscope
