#pragma once

#include <QPainter>
#include <functional>
#include <string>
#include <vector>

#include "core/report/figure_tables.h"
#include "ui/report/type.h"

namespace quantscope::pdf {

// A4 pages that fill from the top. Nothing is drawn before render(), when the page count is known, so
// a drawing must capture by value whatever does not outlive this object.
class Pages {
 public:
  using Drawing = std::function<void(QPainter&, const QRectF&)>;

  static constexpr double kWidth = 4950;  // between the margins

  explicit Pages(const std::string& title);

  // Takes the full width, on this page if it fits and else on the next.
  void place(double height, Drawing drawing);
  void space(double height) { used_ += height; }
  double roomLeft() const;
  void breakPage();
  void keepTogether(double height);  // breaks the page unless that much room is left

  // `following` is the height that must fit under the introduction.
  void heading(const std::string& title, const std::string& introduction = {}, double following = 600);
  void paragraph(const std::string& text, const Type& type = kBody, double indent = 0);
  void bullet(const std::string& text, int mostLines = 12);
  void facts(const Facts& facts, double labelWidth = 800);

  std::string render(const Progress& progress) const;  // the PDF's bytes

 private:
  struct Block {
    QRectF area;
    Drawing drawing;
  };

  QString title_;
  std::vector<std::vector<Block>> pages_{1};
  double used_ = 0;
};

// Repeats the header on each page. Names and text wrap; figures never do.
void addTable(Pages& pages, const FigureTable& table, const Type& type = kSmall,
              std::optional<size_t> boldRow = std::nullopt);

// A heading and its table, on one page if that is short. Adds nothing for an empty table.
void addTableSection(Pages& pages, const std::string& title, const std::string& introduction,
                     const FigureTable& table);

}  // namespace quantscope::pdf
