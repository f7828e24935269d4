#include "ui/views/outlier_view.h"

#include <fmt/format.h>

#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QScrollArea>
#include <QScrollBar>
#include <numeric>

#include "core/base/units.h"
#include "core/report/charts.h"
#include "ui/document/focus.h"
#include "ui/document/outliers.h"
#include "ui/plots/pictures.h"
#include "ui/plots/plot.h"
#include "ui/views/heat_map.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

std::string describeChannel(const OutlierMap::Row& row, size_t channel) {
  constexpr size_t kNamed = 5;
  std::vector<size_t> order(row.reaches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t each) { return row.reaches[each]; });
  std::string text = fmt::format("Channel {} reaches {}, {:.1f} times the median. The widest:", channel,
                                 formatNumber(row.reaches[channel]), row.spreadAt(channel));
  for (size_t i = 0; i < std::min(kNamed, order.size()); ++i)
    text += fmt::format("{} {} ({})", i > 0 ? "," : "", order[i], formatNumber(row.reaches[order[i]]));
  return text + ".";
}

}  // namespace

OutlierView::OutlierView(Document& document)
    : document_(document),
      of_(new QComboBox),
      worstFirst_(new QCheckBox("Worst first")),
      caption_(new ElidedLabel),
      map_(new HeatMap(document,
                       [this](size_t layer, size_t channel) {
                         document_.focus().reveal({layer});
                         document_.outliers().inspect(static_cast<OutlierMap::Of>(of_->currentIndex()), layer,
                                                      channel);
                       })),
      area_(qobject_cast<QScrollArea*>(scrolling(map_))),
      channel_(paragraph()),
      plot_(new Plot) {
  of_->setAccessibleName("Peaks of");
  of_->addItems({"Activations", "Weights"});  // in the order of OutlierMap::Of
  worstFirst_->setChecked(true);
  caption_->setForegroundRole(QPalette::PlaceholderText);
  channel_->setObjectName("channel");
  channel_->setContentsMargins(8, 4, 8, 0);
  plot_->setObjectName("channelPlot");
  plot_->logScale()->setChecked(true);
  auto* side = new QVBoxLayout;
  side->addWidget(channel_);
  side->addWidget(plot_, 1);
  auto* content = new QWidget;
  content->setBackgroundRole(QPalette::Base);
  content->setAutoFillBackground(true);
  auto* row = new QHBoxLayout(content);
  row->setContentsMargins({});
  row->addWidget(area_, 2);
  row->addLayout(side, 1);
  addUnderBar(this, {of_, worstFirst_, caption_}, caption_, content);
  follow(*of_, &QComboBox::activated);
  follow(*worstFirst_, &QCheckBox::toggled);
  follow(document.outliers(), &Outliers::mapChanged, &Outliers::channelChanged);
  connect(&document.focus(), &Focus::selectionChanged, this, &OutlierView::scrollToSelection);
}

void OutlierView::refresh() {
  const auto of = static_cast<OutlierMap::Of>(of_->currentIndex());
  document_.outliers().want(of);
  const OutlierMap* map = document_.outliers().map(of);
  const bool synthetic =
      of == OutlierMap::Of::Activations && document_.workspace()->data().calibration->synthetic;
  caption_->setWholeText(!map                ? "Measuring…"
                         : map->rows.empty() ? "No layer has input channels that could be measured."
                         : synthetic         ? "⚠ On synthetic inputs, which say little of real peaks."
                                             : kHeatLegend);
  map_->showMap(of, worstFirst_->isChecked());
  showChannel();
}

void OutlierView::showChannel() {
  const auto& chosen = document_.outliers().channel();
  const OutlierMap* map = chosen ? document_.outliers().map(chosen->of) : nullptr;
  if (!map) {
    channel_->clear();
    plot_->setChart({"Click a layer or a channel."});
    return;
  }
  const OutlierMap::Row& row = *std::ranges::find(map->rows, chosen->layer, &OutlierMap::Row::layer);
  channel_->setText(shown(document_.model().layers[row.layer].title) + "\n" +
                    shown(describeChannel(row, chosen->channel)));
  plot_->setChart(channelValuesChart(chosen->values, chosen->of == OutlierMap::Of::Weights
                                                         ? "Its weights"
                                                         : "Its values, on up to 16 samples"),
                  channel_->text());
}

void OutlierView::scrollToSelection() {
  if (!isVisible()) return;
  const std::optional<size_t> layer = document_.focus().layer();
  if (const auto place = layer ? map_->positionOf(*layer, 0) : std::nullopt)
    area_->ensureVisible(0, place->y(), 0, 10);
  map_->update();
}

}  // namespace quantscope
