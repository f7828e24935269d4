#include "app/arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "app/commands.h"
#include "app/terminal.h"
#include "core/base/parse.h"
#include "core/base/units.h"
#include "core/base/version.h"
#include "core/plan/target.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

template <class Number>
Number parseWithin(std::string_view text, Number least, Number most, std::string_view wanted) {
  const std::optional<Number> number = parseNumber<Number>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw InputError(fmt::format("\"{}\" is not {}.", text, wanted));
}

double parseDecibels(std::string_view text) {
  if (lowercase(text).ends_with("db")) text.remove_suffix(2);
  return parseWithin(text, -1e3, 1e3, "a number of decibels, such as 30");
}

double parseError(std::string_view text) {
  return parseWithin(text, 0.0, 1e300, "an error of 0 or more, such as 0.001");
}

// An empty path would mean "none", and a script's unset variable would pass unnoticed.
fs::path parsePath(std::string_view text) {
  if (text.empty()) throw InputError("The path is empty.");
  return text;
}

std::pair<std::string, Format> parseLayerRule(std::string_view text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string_view::npos || equals == 0) {
    throw InputError(fmt::format("\"{}\" is not GLOB=FORMAT, such as 'encoder.*=int4'.", text));
  }
  return {std::string(text.substr(0, equals)), parseFormat(text.substr(equals + 1))};
}

std::string namesOf(const auto& table) {
  std::vector<std::string_view> names;
  names.reserve(table.size());
  for (const auto& row : table) names.push_back(row.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

// Declares one subcommand's options, which write straight into the arguments.
class Options {
 public:
  using Reader = std::function<void(std::string_view)>;

  Options(CLI::App& command, Arguments& arguments) : command_(command), to_(arguments) {}

  Arguments& arguments() { return to_; }
  void group(std::string title) { group_ = std::move(title); }

  // If the option is repeated, `read` gets each value in turn.
  CLI::Option* value(const std::string& names, const std::string& type, const std::string& help,
                     Reader read) {
    const auto readAll = [names, read = std::move(read)](const CLI::results_t& texts) {
      try {
        for (const std::string& text : texts) read(text);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", names.substr(names.rfind(',') + 1), error.what()));
      }
      return true;
    };
    CLI::Option* option = command_.add_option(names, CLI::callback_t(readAll), help);
    return names.starts_with('-') ? option->take_all()->option_text(type)->group(group_)
                                  : option->option_text(" ");
  }

  template <class Field, class Parse>
  CLI::Option* set(const std::string& names, const std::string& type, const std::string& help, Field& field,
                   Parse parse) {
    return value(names, type, help, [&field, parse](std::string_view text) { field = parse(text); });
  }

  template <class Item, class Parse>
  CLI::Option* append(const std::string& names, const std::string& type, const std::string& help,
                      std::vector<Item>& items, Parse parse) {
    return value(names, type, help,
                 [&items, parse](std::string_view text) { items.emplace_back(parse(text)); });
  }

  CLI::Option* flag(const std::string& name, const std::string& help, std::function<void()> act) {
    return command_.add_flag_callback(name, std::move(act), help)->group(group_);
  }

  void flag(const std::string& name, const std::string& help, bool& field) {
    flag(name, help, [&field] { field = true; });
  }

  CLI::Option* model(const std::string& name = "MODEL", const std::string& help = "An ONNX file") {
    return append(name, "", help, to_.models, parsePath)->required();
  }

 private:
  CLI::App& command_;
  Arguments& to_;
  std::string group_ = "OPTIONS";
};

void addPlanOptions(Options& options) {
  PlanFlags& plan = options.arguments().plan;
  options.group("PLAN");
  options.set("--target", "NAME",
              "Where the model will run; sets the defaults below: " + namesOf(targetTable()), plan.target,
              [](std::string_view name) { return std::string(findTarget(name).name); });
  options.set("--weights", "FORMAT", namesOf(formatTable()), plan.weights, parseFormat);
  options.set("--granularity", "KIND", "One scale for each channel, tensor or block:N", plan.granularity,
              parseGranularity);
  options.set("--range", "METHOD", "minmax, mse, percentile:P or entropy, for weights and activations",
              plan.range, parseRangeMethod);
  options.set("--rounding", "METHOD", "nearest, or gptq: error-compensated, from samples", plan.rounding,
              parseRounding);
  options.set("--activations", "TYPE", "float, dynamic, uint8, int8, uint16 or int16", plan.activations,
              parseActivations);
  options.set("--activation-range", "METHOD",
              "Overrides --range for activations; also moving-average:MOMENTUM", plan.activationRange,
              parseRangeMethod);
  CLI::Option* symmetric =
      options.flag("--symmetric", "Centre the weights' range on zero (default for signed formats)",
                   [&plan] { plan.symmetry = Symmetry::Symmetric; });
  options
      .flag("--asymmetric", "Give weights a zero point (default for unsigned formats)",
            [&plan] { plan.symmetry = Symmetry::Asymmetric; })
      ->excludes(symmetric)
      ->option_text(" ");
  symmetric->option_text(" ");
  options.flag("--reduce-range", "Use 7 of the 8 bits, for x86 processors without VNNI", plan.reduceRange);
  options.append("--layer", "GLOB=FORMAT", "Pin matching layers to a format. Repeatable; the last match wins",
                 plan.layers, parseLayerRule);
  options.append("--share-scale", "GLOB", "Give matching layers one common scale. Repeatable",
                 plan.sharedScales, std::identity());
  options.set("--min-elements", "N", "Smaller layers stay float (default 128)", plan.minElements,
              [](std::string_view text) {
                return parseWithin<int64_t>(text, 0, INT64_MAX, "a whole number of 0 or more");
              });
  options.set("--plan", "FILE", "Start from a saved plan and its samples; other flags override it", plan.file,
              parsePath);
  options.set("--save-plan", "FILE", "Write the plan as JSON", options.arguments().savePlanTo, parsePath);
}

void addDataOptions(Options& options, bool measures = true) {
  DataFlags& flags = options.arguments().data;
  DataSettings& data = flags.given;
  options.group("DATA");
  options.set("--samples", "PATH", "Real inputs: .npz, .npy, .csv, or a folder of arrays or images",
              data.samples, parsePath);
  if (measures) {
    options.set("--eval", "PATH", "Other samples, only to measure on (default: --samples)", data.evaluation,
                parsePath);
    options.set("--labels", "FILE", "The true classes of the evaluation samples: .npy or text", data.labels,
                parsePath);
  }
  options.value("--input-shape", "NAME=SHAPE",
                "Fix an input's open dimensions, as in x=1x3x224x224. Repeatable",
                [&data](std::string_view text) {
                  auto [name, shape] = parseInputShape(text);
                  data.inputShapes[name] = std::move(shape);
                });
  options.group("IMAGES");
  options.set("--image-preset", "NAME", "imagenet: its resize, crop, mean and deviation", flags.imagePreset,
              imagePreset);
  options.set("--resize", "SIZE", "The shorter side, or WIDTHxHEIGHT (default: the model's size)",
              data.images.resize, parseImageSize);
  options.set("--crop", "SIZE", "Then cut out the centre: SIDE or WIDTHxHEIGHT", data.images.crop,
              parseImageSize);
  options.set("--mean", "R,G,B", "Subtract this from pixels scaled to 0..1", data.images.mean,
              parseChannelValues);
  options.set("--std", "R,G,B", "Then divide by this", data.images.deviation, parseChannelValues);
  options.flag("--bgr", "Feed channels as blue, green, red", data.images.bgr);
}

void addGateOptions(Options& options) {
  Gates& gates = options.arguments().gates;
  options.group("GATES (exit status 1 unless every output meets them)");
  options.set("--require-sqnr", "DB", "The least SQNR", gates.sqnrDb, parseDecibels);
  options.set("--require-cosine", "C", "The least cosine similarity", gates.cosine,
              [](std::string_view text) { return parseWithin(text, -1.0, 1.0, "a cosine from -1 to 1"); });
  options.set("--require-mse", "E", "The greatest mean squared error", gates.mse, parseError);
}

void addThreadOption(Options& options) {
  options.set(
      "--threads", "N", "Use at most N threads; results do not depend on it", options.arguments().threads,
      [](std::string_view text) { return parseWithin(text, 1, 4096, "a thread count from 1 to 4096"); });
}

// For the subcommands that carry out a plan.
void addDeliveryOptions(Options& options) {
  options.flag("--no-verify", "Skip the preview and the trial run of the written file",
               options.arguments().noVerify);
  addPlanOptions(options);
  addDataOptions(options);
  addGateOptions(options);
}

void addExportOptions(Options& options, const std::string& help) {
  options.set("-o,--output", "OUT", help, options.arguments().exportTo, parsePath);
  options.append("--report", "FILE", "Also write a .pdf or .csv report. Repeatable",
                 options.arguments().reports, parsePath);
  addDeliveryOptions(options);
}

void declareInspect(Options& options) {
  options.model();
  options.flag("--all", "List each tensor that stays float", options.arguments().all);
  options.flag("--reasons", "Say why each scheme is suggested", options.arguments().reasons);
  addDataOptions(options, /*measures=*/false);
}

void declareQuantize(Options& options) {
  options.model("MODEL", "One or more ONNX files")->expected(1, -1)->allow_extra_args()->take_all();
  addExportOptions(options,
                   "The file to write; a folder for several models. Without it, only figures are shown");
}

void declareSensitivity(Options& options) {
  options.model();
  options.flag("--spared", "Leave each layer in float alone, and quantize all others",
               options.arguments().spared);
  addPlanOptions(options);
  addDataOptions(options);
}

void declareTune(Options& options) {
  using enum TuneGoal::Kind;
  options.model();
  options.group("GOAL (exactly one)");
  std::optional<TuneGoal>& goal = options.arguments().goal;
  const auto add = [&](const char* name, const char* type, const char* help, TuneGoal::Kind kind,
                       double (*parse)(std::string_view)) {
    options.value(name, type, help, [&goal, kind, parse](std::string_view text) {
      if (goal && goal->kind != kind) throw InputError("Another goal is given too. Choose one.");
      goal = {kind, parse(text)};
    });
  };
  add("--max-size", "SIZE", "The least error within this file size: bytes, kB, MB, GB, KiB, MiB or GiB",
      MaxSize, [](std::string_view text) { return static_cast<double>(parseBytes(text)); });
  add("--min-sqnr", "DB", "The smallest file whose output keeps this SQNR", MinSqnr, parseDecibels);
  add("--max-weight-error", "RMSE", "For each layer, the lowest width within this weight error",
      MaxWeightError, parseError);
  options.group("OPTIONS");
  addExportOptions(options, "The file to write. Without it, only figures are shown");
}

void declareCompare(Options& options) {
  options.model("FLOAT", "The model to measure against");
  options.model("QUANTIZED", "The changed model, from any tool");
  addDataOptions(options);
  addGateOptions(options);
}

void declareReport(Options& options) {
  Arguments& arguments = options.arguments();
  options.model();
  options
      .append("-o,--output", "FILE", "The .pdf or .csv file to write. Repeatable", arguments.reports,
              parsePath)
      ->required();
  options.flag("--sensitivity", "Measure each layer's effect on the output, and include it",
               arguments.sensitivity);
  options.set("--export", "FILE", "Also write the quantized model, and include its verdict",
              arguments.exportTo, parsePath);
  addDeliveryOptions(options);
}

void declareWindow(Options& options) {
  Arguments& arguments = options.arguments();
  CLI::Option* model = options.model("MODEL", "An ONNX file to open in the window")->required(false);
  options.flag("--sample", "Open the bundled sample", [&arguments] { arguments.sample = true; })
      ->excludes(model)
      ->option_text(" ");
  options.set("--plan", "FILE", "Open a saved plan with the model", arguments.plan.file, parsePath);
  addThreadOption(options);
  addDataOptions(options);
}

struct Subcommand {
  const char* name;
  const char* summary;
  const char* operands;
  void (*declare)(Options&);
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
      "models/*.onnx --target storage -o small/"}},
    {"sensitivity",
     "Measure what each layer does to the model's output",
     "MODEL",
     declareSensitivity,
     runSensitivity,
     {"model.onnx --weights int4 --samples data.npz",
      "model.onnx --target server --spared --samples data.npz"}},
    {"tune",
     "Choose each layer's scheme for a size budget or an error floor",
     "MODEL GOAL [-o OUT]",
     declareTune,
     runTune,
     {"model.onnx --max-size 2.2MB --samples data.npz -o small.onnx",
      "model.onnx --min-sqnr 30 --samples data.npz --save-plan plan.json"}},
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
  Options options(command, arguments);
  subcommand.declare(options);
  options.group("OPTIONS");
  options.flag("--json", "Print the result as JSON", arguments.json);
  addThreadOption(options);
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
  Options options(program, arguments);
  declareWindow(options);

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
