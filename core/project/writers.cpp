#include "core/project/writers.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/run/drivers/decoding.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// The model beside this one whose name has `to` in place of `from`; null if there is none.
SharedModel sibling(const Model& model, std::string_view from, std::string_view to,
                    const Progress& progress) {
  std::string name = model.path.filename().string();
  const size_t at = name.find(from);
  if (at == std::string::npos) return nullptr;
  const fs::path path = model.path.parent_path() / name.replace(at, from.size(), to);
  std::error_code ignored;
  return fs::exists(path, ignored) ? readModel(path, progress) : nullptr;
}

SharedModel decoderOf(const Model& encoder, const Progress& progress) {
  if (SharedModel merged = sibling(encoder, "encoder_model", "decoder_model_merged", progress)) return merged;
  return sibling(encoder, "encoder", "decoder", progress);
}

}  // namespace

std::vector<SharedModel> Writers::all() const {
  return stepper ? std::vector{encoder, starter, stepper} : std::vector{encoder, starter};
}

SharedModel starterOf(const SharedModel& decoder, const Progress& progress) {
  if (!needsCache(*decoder)) return decoder;
  for (const char* name : {"_model", "_model_merged"}) {
    if (SharedModel starter = sibling(*decoder, "_with_past_model", name, progress)) return starter;
  }
  throw InputError(fmt::format("{} needs a cache, and no decoder_model.onnx lies beside it to make one.",
                               decoder->path.string()));
}

SharedModel entranceOf(const SharedModel& model, const Progress& progress) {
  if (!readsEncoder(*model)) return model;
  for (const char* name : {"decoder_model_merged", "decoder_with_past_model", "decoder_model"}) {
    if (SharedModel encoder = sibling(*model, name, "encoder_model", progress)) return encoder;
  }
  const SharedModel encoder = sibling(*model, "decoder", "encoder", progress);
  return encoder ? encoder : model;
}

std::optional<Writers> writersOf(const SharedModel& model, const Progress& progress) {
  const bool isDecoder = readsEncoder(*model);
  const SharedModel decoder = isDecoder ? model : decoderOf(*model, progress);
  const SharedModel encoder = entranceOf(model, progress);
  if (!decoder || !readsEncoder(*decoder) || encoder == decoder) return std::nullopt;
  Writers writers{encoder, starterOf(decoder, progress)};
  if (writers.starter != decoder) {
    writers.stepper = decoder;
  } else if (!hasBothBranches(*decoder)) {
    writers.stepper = sibling(*decoder, "decoder_model", "decoder_with_past_model", progress);
  }
  // optimum exports a decoder without any cache too.
  const auto isCache = [](const Port& output) { return output.name.starts_with("present"); };
  if (std::ranges::none_of(writers.starter->outputs, isCache)) writers.stepper = nullptr;
  return writers;
}

}  // namespace quantscope
