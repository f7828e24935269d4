#pragma once

#include <string>
#include <string_view>

#include "core/report/figure_tables.h"

// Each function returns whole lines. On a terminal they fit its width as far as they can; in a pipe
// nothing is cut or wrapped.
namespace quantscope::cli {

std::string layOut(const FigureTable& table);
std::string layOut(const Facts& facts);

// Printable text after a label such as "- ", under whose end further lines start.
std::string paragraph(std::string_view text, std::string_view label = {});

// Prints the blocks that are not empty, with a blank line between them.
void printBlocks(const std::vector<std::string>& blocks);

}  // namespace quantscope::cli
