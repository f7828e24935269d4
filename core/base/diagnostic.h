#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace quantscope {

// Something that the user is told. Code goes by the kind, and never reads the message.
struct Diagnostic {
  enum class Kind {
    Samples,      // something was converted, skipped or assumed while they were read
    Calibration,  // it rests on too little
    NotRun,       // so nothing was measured
    Preparation,  // a change to the graph was left undone or unchecked
    NotAWeight,   // the tensor's use keeps it float
    TooSmall,     // to be worth quantizing
    Substitute,   // a layer or node gets other than was asked for
    Values,       // of the weights: not finite, tiny or dead
    Outputs,      // they cannot be compared as they are
    Task,         // the model does it much worse
    Size,
    Speed,
    Runtime,       // it changes the results, or takes only part of the graph
    Verification,  // the file is not what was previewed
    Gate,
    Goal,       // of a search: missed
    Margin,     // a limit holds on these samples, but may not on others
    Safeguard,  // a layer gets more precision than the defaults, for the error that it would cause
  };

  Kind kind;
  std::string message;

  bool operator==(const Diagnostic&) const = default;
};

using Diagnostics = std::vector<Diagnostic>;

std::string_view nameOf(Diagnostic::Kind kind);  // stable, for programs: "not-run"

// These leave out what `to` holds already.
void append(Diagnostics& to, const Diagnostics& more);
void append(Diagnostics& to, Diagnostic::Kind kind, std::span<const std::string> messages);

inline bool contains(const Diagnostics& diagnostics, Diagnostic::Kind kind) {
  return std::ranges::find(diagnostics, kind, &Diagnostic::kind) != diagnostics.end();
}

std::vector<std::string> messagesOf(const Diagnostics& diagnostics);
std::string joined(const Diagnostics& diagnostics);  // the messages as one paragraph

}  // namespace quantscope
