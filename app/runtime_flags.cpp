#include "app/runtime_flags.h"

#include "app/options.h"

namespace quantscope::cli {

void addRuntimeOptions(Options& options, RuntimeChoice& choice) {
  options.group("RUNTIME");
  options.set("--runtime", "PATH", "Your own libonnxruntime, or a Python environment that holds one",
              choice.library, parsePath);
  options.set("--provider", "NAME",
              "Preview and verify on this execution provider, such as cuda, or on a plug-in's library",
              choice.provider, [](std::string_view text) {
                if (text.empty()) throw InputError("The name is empty.");
                return text;
              });
  options.value("--provider-option", "KEY=VALUE", "One of the provider's own options. Repeatable",
                [&choice](std::string_view text) {
                  const auto [key, value] = parseProviderOption(text);
                  choice.options[key] = value;
                });
}

}  // namespace quantscope::cli
