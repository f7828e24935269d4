#pragma once

#include <string>
#include <string_view>

#include "core/base/diagnostic.h"
#include "core/base/progress.h"

// Results go to standard output; the progress bar and messages go to standard error.
namespace quantscope::cli {

// Draws a bar while standard error is a terminal, or always, and stops at Ctrl+C, SIGTERM or SIGHUP. Call it
// once.
Progress terminalProgress(bool alwaysDraws);
void expectALoop();  // the note on a slow step then names it

// Writes the text as it is. Throws Error if that fails.
void print(std::string_view text);

// "warning: ...", made printable.
void tell(std::string_view kind, std::string_view message);
void tellEach(std::string_view kind, const Diagnostics& diagnostics, const std::string& prefix = {});

// Columns of standard output, or 0 if that is no terminal.
size_t terminalWidth();

// From now on only print() writes there, and what libraries print goes to standard error.
void reserveStandardOutput();

}  // namespace quantscope::cli
