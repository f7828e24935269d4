#pragma once

#include "core/data/companions.h"
#include "core/project/project.h"

namespace quantscope {

struct Verdict;

// How a project's export lies on disk. Models are staged where they can be verified, and only commit() puts
// them in their place, so an earlier export is whole after a stop or an error. All of it throws InputError.
class Layout {
 public:
  using Files = std::vector<std::filesystem::path>;  // of one model, its own first

  struct Placed {
    std::vector<Files> files;  // in the order in which they were staged
    Diagnostics warnings;
    std::optional<Companions> companions;
  };

  virtual ~Layout() = default;

  virtual Files stage(const Project::Member& member, const Network& network, const Progress& progress) = 0;
  // Tells how far the model that was staged last is known to load in the library that the layout is for.
  virtual void prove(const Project::Member& /*member*/, Verdict& /*verdict*/,
                     const Progress& /*progress*/) const {}
  virtual Placed commit(const Progress& progress) = 0;

  virtual const std::filesystem::path& destination() const = 0;
  virtual bool replacesAnExport() const = 0;
  virtual bool takesFailedModels() const { return false; }  // where it replaces nothing
};

// For a project of one model. Where the user named only its folder, the file `isRecorded` there, and replaces
// only what an export wrote.
std::unique_ptr<Layout> fileLayout(const Project& project, const std::filesystem::path& file,
                                   bool isRecorded = false);

enum class LayoutKind {
  Same,            // as the project's own folder
  Genai,           // the same with the configuration that onnxruntime-genai loads
  TransformersJs,  // one more variant in a folder for transformers.js, of which only its own files are
                   // replaced
};

std::string nameOf(LayoutKind kind);                // "same", "genai" or "transformers.js"
LayoutKind parseLayoutKind(std::string_view text);  // in any letter case

// With the configuration and the tokenizer, which for a project of one file are those beside it. It replaces
// only files that are as an export wrote them.
std::unique_ptr<Layout> folderLayout(const Project& project, const std::filesystem::path& folder,
                                     const Progress& progress, LayoutKind kind = LayoutKind::Same);

}  // namespace quantscope
