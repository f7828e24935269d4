#include "app/arguments.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "app/commands.h"
#include "app/options.h"
#include "app/terminal.h"
#include "core/base/memory_budget.h"
#include "core/base/units.h"
#include "core/base/version.h"

namespace quantscope::cli {
namespace {

CLI::Option* addModel(Options& options, Arguments& arguments, const std::string& name = "MODEL",
                      const std::string& help = "An ONNX file, or a folder of them") {
  return options.append(name, "", help, arguments.models, parsePath)->required();
}

void addResourceOptions(Options& options, Arguments& arguments) {
  options.set(
      "--threads", "N", "Use at most N threads; results do not depend on it", arguments.threads,
      [](std::string_view text) { return parseWithin(text, 1, 4096, "a thread count from 1 to 4096"); });
  options.set("--memory", "SIZE",
              "The budget for caches and sessions; a model over a third of it runs in parts",
              arguments.memory, parseMemoryBudget);
  options.flag("--no-cache", "Neither use nor keep results of earlier runs on disk", arguments.noCache);
}

// For the subcommands that carry out a plan.
void addDeliveryOptions(Options& options, Arguments& arguments) {
  options.set("--layout", "KIND", "Of an exported folder: same (the default), genai or transformers.js",
              arguments.layout, parseLayoutKind);
  options.flag("--no-verify", "Skip the preview and the trial run of the written file", arguments.noVerify);
  options.flag("--explain", "Add the error along the model, each layer's time and the worst samples",
               arguments.explain);
  options.flag("--no-comparison",
               "Leave the uniform schemes and kept plans out of a PDF report, which saves running them",
               arguments.noComparison);
  options.append("--try-text", "TEXT", "Show both models' answers to a prompt or a sentence. Repeatable",
                 arguments.tries, [](std::string_view text) { return std::vector{std::string(text)}; });
  options.append("--try-file", "FILE", "The same for a picture or a recording", arguments.tries, parsePath);
  options.flag("--short-csv", "Write a CSV report for people: a row for each layer, and few columns",
               arguments.shortCsv);
  addPlanOptions(options, arguments.plan);
  addDataOptions(options, arguments.data);
  addJudgingOptions(options, arguments.judging);
  addOutputLimitOptions(options, arguments.judging.limits);
  options.flag("--require-goal", "The goal in the plan file; without this, missing it is a warning",
               arguments.requireGoal);
}

void addExportOptions(Options& options, Arguments& arguments, const std::string& help) {
  options.set("-o,--output", "OUT", help, arguments.exportTo, parsePath);
  options.append("--report", "FILE", "Also write a .pdf or .csv report. Repeatable", arguments.reports,
                 parsePath);
  addDeliveryOptions(options, arguments);
}

void declareInspect(Options& options, Arguments& arguments) {
  addModel(options, arguments);
  options.flag("--all", "List each tensor that stays float", arguments.all);
  options.flag("--reasons", "Say why each scheme is suggested", arguments.reasons);
  addDataOptions(options, arguments.data, /*measures=*/false);
}

void declareQuantize(Options& options, Arguments& arguments) {
  addModel(options, arguments, "MODEL", "One or more ONNX files, or folders of them")
      ->expected(1, -1)
      ->allow_extra_args()
      ->take_all();
  addExportOptions(
      options, arguments,
      "The file to write; a folder for a folder or for several models. Without it, only figures are shown");
  addLimitOptions(options, arguments.judging);
}

void declareSensitivity(Options& options, Arguments& arguments) {
  addModel(options, arguments);
  options.flag("--spared", "Leave each layer in float alone, and quantize all others", arguments.spared);
  options.flag("--predict", "Predict it from one pass of gradients, with no run for each layer",
               arguments.predict);
  addPlanOptions(options, arguments.plan);
  addDataOptions(options, arguments.data);
  addJudgingOptions(options, arguments.judging);
}

void declareTune(Options& options, Arguments& arguments) {
  addModel(options, arguments);
  addGoalOptions(options, arguments.goal, arguments.judging.limits);
  addLimitOptions(options, arguments.judging);
  options.group("OPTIONS");
  addExportOptions(options, arguments, "The file or folder to write. Without it, only figures are shown");
}

void declareCompare(Options& options, Arguments& arguments) {
  addModel(options, arguments, "FLOAT", "The model to measure against");
  addModel(options, arguments, "QUANTIZED", "The changed model, from any tool");
  addDataOptions(options, arguments.data);
  addJudgingOptions(options, arguments.judging);
  addOutputLimitOptions(options, arguments.judging.limits);
  addLimitOptions(options, arguments.judging);
}

void declareReport(Options& options, Arguments& arguments) {
  addModel(options, arguments);
  options
      .append("-o,--output", "FILE", "The .pdf or .csv file to write. Repeatable", arguments.reports,
              parsePath)
      ->required();
  options.flag("--sensitivity", "Measure each layer's effect on the output, and include it",
               arguments.sensitivity);
  options.flag("--predict", "Include that effect as one pass of gradients predicts it", arguments.predict);
  options.set("--export", "FILE", "Also write the quantized model, and include its verdict",
              arguments.exportTo, parsePath);
  addDeliveryOptions(options, arguments);
  addLimitOptions(options, arguments.judging);
}

void declareRecord(Options& options, Arguments& arguments) {
  Recording& recording = arguments.recording;
  options
      .append("COMMAND", "", "A program that uses ONNX Runtime from Python, with its arguments",
              recording.command, std::identity())
      ->required()
      ->expected(1, -1)
      ->allow_extra_args()
      ->take_all();
  options
      .set("-o,--output", "FOLDER", "A new folder, to give to --samples afterwards", recording.folder,
           parsePath)
      ->required();
  options.set("--max-samples", "N", "Keep an even sample of N feeds for each model (default 2000)",
              recording.mostFeeds, parseSampleLimit);
  options.set("--max-size", "SIZE", "Keep fewer if they would take more than this (default 2GB)",
              recording.mostBytes, parseBytes);
}

void declareWindow(Options& options, Arguments& arguments) {
  CLI::Option* model =
      addModel(options, arguments, "MODEL", "An ONNX file or a folder of them to open in the window")
          ->required(false);
  options.forbidTogether(model, options.flag("--sample", "Open the bundled sample", arguments.sample));
  options.set("--plan", "FILE", "Open a saved plan with the model", arguments.plan.file, parsePath);
  addResourceOptions(options, arguments);
  addDataOptions(options, arguments.data);
  addRuntimeOptions(options, arguments.runtime);
}

struct Subcommand {
  const char* name;
  const char* summary;
  const char* operands;
  void (*declare)(Options&, Arguments&);
  Arguments::Command run;
  std::vector<const char*> examples;
};

const std::vector<Subcommand> kSubcommands{
    {"inspect",
     "List a model's layers with their statistics and a suggested scheme",
     "MODEL",
     declareInspect,
     runInspect,
     {"model.onnx", "model.onnx --samples calibration.npz --json"}},
    {"quantize",
     "Measure a plan's size and error, and write and verify the model",
     "MODEL... [-o OUT]",
     declareQuantize,
     runQuantize,
     {"model.onnx --samples data.npz -o model.int8.onnx",
      "model.onnx --weights int4 --layer 'head*=int8' --samples data.npz",
      "model.onnx --target server --samples images/ -o fast.onnx",
      "exported/ --samples sentences.txt -o small/", "models/*.onnx --target storage -o small/"}},
    {"sensitivity",
     "Measure what each layer does to the model's output",
     "MODEL",
     declareSensitivity,
     runSensitivity,
     {"model.onnx --weights int4 --samples data.npz",
      "model.onnx --target transformers --predict --samples text.txt",
      "model.onnx --target server --spared --samples data.npz"}},
    {"tune",
     "Choose each layer's scheme within limits on size, latency or any metric",
     "MODEL GOAL [-o OUT]",
     declareTune,
     runTune,
     {"model.onnx --max-size 2.2MB --samples data.npz -o small.onnx",
      "model.onnx --at-most accuracy_drop=0.5 --samples data.npz --labels y.npy --save-plan plan.json",
      "model.onnx --target server --at-most kl=0.005 --minimize latency --samples data.npz",
      "model.onnx --evaluate 'python score.py {model}' --at-least command=0.41 --samples images/"}},
    {"compare",
     "Measure any changed model against its float original",
     "FLOAT QUANTIZED",
     declareCompare,
     runCompare,
     {"model.onnx model.int8.onnx --samples data.npz --require-sqnr 30"}},
    {"report",
     "Write a PDF or CSV report of a plan",
     "MODEL -o FILE",
     declareReport,
     runReport,
     {"model.onnx --samples data.npz -o report.pdf -o layers.csv",
      "model.onnx --plan plan.json --sensitivity --export out.onnx -o report.pdf"}},
    {"record",
     "Run your own program, and keep what it feeds to each model as samples",
     "-o FOLDER -- COMMAND...",
     declareRecord,
     runRecord,
     {"-o feeds -- python app.py --input talk.wav"}},
};

constexpr const char* kFooter = R"(Examples:
  quantscope --sample
  quantscope quantize model.onnx --samples data.npz -o model.int8.onnx
  quantscope tune --help

Exit status: 0 done; 1 a gate, budget or verification was not met; 2 unusable
arguments or input; 3 any other failure; 130 interrupted.)";

void addSubcommand(CLI::App& program, const Subcommand& subcommand, Arguments& arguments) {
  CLI::App& command = *program.add_subcommand(subcommand.name, subcommand.summary);
  command.usage(fmt::format("Usage: quantscope {} {} [OPTIONS]", subcommand.name, subcommand.operands));
  std::string examples = "Examples:";
  for (const char* example : subcommand.examples)
    examples += fmt::format("\n  quantscope {} {}", subcommand.name, example);
  command.footer(examples);
  command.callback([&] { arguments.command = subcommand.run; });
  Options options(command);
  subcommand.declare(options, arguments);
  if (subcommand.run == runRecord) return;  // the output and the threads are the program's
  options.group("OPTIONS");
  options.flag("--json", "Print the result as JSON", arguments.json);
  options.flag("--progress", "Draw the progress bar even if standard error is no terminal",
               arguments.progress);
  addResourceOptions(options, arguments);
  addRuntimeOptions(options, arguments.runtime);
}

}  // namespace

std::optional<Arguments> parseArguments(int argc, char** argv) {
  Arguments arguments;
  CLI::App program("Quantize ONNX models layer by layer, and see the error live.", "quantscope");
  program.usage(
      "Usage: quantscope [MODEL] [OPTIONS]       opens the window\n       quantscope SUBCOMMAND ...          "
      "needs no display");
  program.footer(kFooter);
  program.get_formatter()->column_width(34);
  program.get_formatter()->right_column_width(62);
  program.get_formatter()->long_option_alignment_ratio(0.18F);
  program.get_formatter()->enable_footer_formatting(false);
  program.set_version_flag("--version", fmt::format("quantscope {}", kVersion));
  program.require_subcommand(0, 1);
  for (const Subcommand& subcommand : kSubcommands) addSubcommand(program, subcommand, arguments);
  Options options(program);
  declareWindow(options, arguments);

  const auto hint = [&] {
    const std::vector<CLI::App*> chosen = program.get_subcommands();
    return fmt::format("See `quantscope {}--help`.", chosen.empty() ? "" : chosen.front()->get_name() + " ");
  };
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    program.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}. {}", error.what(), hint()));
  }
  if (arguments.command && program.get_subcommands().front()->get_name() != argv[1]) {
    throw InputError("The subcommand must come first. " + hint());
  }
  return arguments;
}

}  // namespace quantscope::cli
