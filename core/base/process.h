#pragma once

#include <cstdio>
#include <stop_token>

namespace quantscope {

// What this process asks of the system: signals, its terminal, priorities.

// Requested at Ctrl+C, SIGTERM or SIGHUP. A second request, a second later, ends the process with `status`.
// Call it once.
std::stop_token stopOnSignals(int status);

bool isTerminal(FILE* stream);
size_t columnsOf(FILE* stream);  // 0 if it is no terminal

// Returns a stream to standard output, and sends all else that is written there to standard error.
FILE* takeStandardOutput();

// The calling thread, and those that it starts, then give way to the process's others.
void lowerThreadPriority();

}  // namespace quantscope
