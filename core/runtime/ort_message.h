#pragma once

#include <string>
#include <string_view>

// ONNX Runtime reports failures as text that is written for its own developers.
namespace quantscope {

// What a user can act on: no source file, C++ signature or failed assertion, and on one line.
std::string withoutSourceCode(std::string_view message);

bool tellsOfNoMemory(std::string_view message);

}  // namespace quantscope
