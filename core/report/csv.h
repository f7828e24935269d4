#pragma once

#include <string>
#include <string_view>

namespace quantscope {

struct Report;

// Text for one cell that a spreadsheet shows and never evaluates: on one line, without tabs, and
// behind an apostrophe where it would start a formula. Not for numbers, which may start with a sign.
std::string spreadsheetSafe(std::string_view text);

enum class CsvForm {
  Whole,  // for programs: every figure of every float tensor
  Short,  // for people: a few figures of each layer that can be quantized, under its readable name
};

// One header and its rows, as RFC 4180 has it, in UTF-8 with a byte-order mark.
std::string reportToCsv(const Report& report, CsvForm form = CsvForm::Whole);

}  // namespace quantscope
