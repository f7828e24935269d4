#pragma once

#include "core/data/readers.h"

namespace quantscope {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Reads only the header. Takes versions 1 to 3, either byte order and either memory order.
Array openNpy(const ByteSource& bytes);

}  // namespace quantscope
