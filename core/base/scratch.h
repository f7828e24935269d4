#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace quantscope {

// Copies the pieces into a nameless temporary file, and returns where each is mapped. The system may then
// give their memory to others. Throws Error if the temporary folder has too little room.
std::vector<std::shared_ptr<std::byte[]>> mapScratchCopies(std::span<const std::string_view> pieces);

}  // namespace quantscope
