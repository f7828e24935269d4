#pragma once

#include <stdexcept>

namespace quantscope {

// A failure whose message names the file or tensor, the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What the user gave us cannot be used.
class InputError : public Error {
 public:
  using Error::Error;
};

// Unwinds a job that was asked to stop. An outcome, so it is no Error.
class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "cancelled"; }
};

}  // namespace quantscope
