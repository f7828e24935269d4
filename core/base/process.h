#pragma once

#include <cstdio>
#include <stop_token>
#include <string>
#include <vector>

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

// Runs a program on this process's own streams, passes signals on to it, and returns its status as a shell
// would. Throws std::system_error if it cannot be started.
int runInForeground(std::vector<std::string> command);

}  // namespace quantscope
