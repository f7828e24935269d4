#include "core/project/layout.h"

#include <fmt/format.h>

#include "core/base/text.h"
#include "core/project/folder_layout.h"

namespace quantscope {

std::string nameOf(LayoutKind kind) {
  return std::array{"same", "genai", "transformers.js"}.at(static_cast<size_t>(kind));
}

LayoutKind parseLayoutKind(std::string_view text) {
  for (const LayoutKind kind : {LayoutKind::Same, LayoutKind::Genai, LayoutKind::TransformersJs}) {
    if (lowercase(trimmed(text)) == nameOf(kind)) return kind;
  }
  throw InputError(fmt::format("\"{}\" is not a layout. Choose same, genai or transformers.js.", text));
}

std::unique_ptr<Layout> folderLayout(const Project& project, const std::filesystem::path& folder,
                                     const Progress& progress, LayoutKind kind) {
  if (kind == LayoutKind::Genai) return genaiLayout(project, folder, progress);
  if (kind == LayoutKind::TransformersJs) return transformersJsLayout(project, folder, progress);
  return std::make_unique<FolderLayout>(project, folder, progress);
}

}  // namespace quantscope
