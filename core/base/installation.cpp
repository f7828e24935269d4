#include "core/base/installation.h"

namespace quantscope {

std::filesystem::path installationFolder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

}  // namespace quantscope
