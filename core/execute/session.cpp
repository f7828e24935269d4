#include "core/execute/session.h"

#include <fmt/format.h>
#include <onnxruntime_cxx_api.h>

#include <QTemporaryDir>
#include <fstream>

#include "core/base/memory.h"
#include "core/base/units.h"
#include "core/execute/slicer.h"
#include "core/formats/convert.h"
#include "core/model/graph.h"

namespace quantscope {
namespace {

// Never destroyed: sessions in caches may outlive any static.
Ort::Env& environment() {
  static auto* const env = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "quantscope");
  return *env;
}

template <class Call>
auto guarded(const Call& call) {
  try {
    return call();
  } catch (const Ort::Exception& error) {
    throw Error(fmt::format("ONNX Runtime says: {}", error.what()));
  }
}

Ort::SessionOptions optionsFor(Optimization optimization) {
  environment();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  if (optimization == Optimization::Default) return options;

  // Many sessions live at once, and an arena for each would hoard memory.
  options.DisableCpuMemArena();
  options.DisableMemPattern();
  if (optimization == Optimization::Off) {
    options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  } else {
    if (optimization == Optimization::Exact) options.SetGraphOptimizationLevel(ORT_ENABLE_BASIC);
    options.AddConfigEntry("session.disable_quant_qdq", "1");
    options.AddConfigEntry("session.disable_double_qdq_remover", "1");
    options.AddConfigEntry("optimization.disable_specified_optimizers", "ReluQuantRewrite;ClipQuantRewrite");
  }
  return options;
}

// The value borrows the tensor's memory.
Ort::Value borrow(const Tensor& tensor) {
  static const Ort::MemoryInfo kCpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(kCpu, const_cast<char*>(tensor.bytes().data()), tensor.byteSize(),
                                  tensor.shape().data(), tensor.shape().size(),
                                  static_cast<ONNXTensorElementDataType>(tensor.type()));
}

// The tensor takes over the value, which keeps its allocator alive. Only an input that was passed
// through is not the runtime's to give.
Tensor adopt(Ort::Value value, const Feed& feed) {
  if (!value || !value.HasValue() || !value.IsTensor()) return {};
  const auto info = value.GetTensorTypeAndShapeInfo();
  const auto type = static_cast<ElementType>(info.GetElementType());
  if (bitsOf(type) == 0) return {};
  auto* const data = static_cast<std::byte*>(value.GetTensorMutableRawData());
  for (const auto& [name, input] : feed) {
    if (input.type() == type && input.values<std::byte>().data() == data)
      return input.reshaped(info.GetShape());
  }
  return {type, info.GetShape(), {std::make_shared<Ort::Value>(std::move(value)), data}};
}

// The runtime takes tensors from memory for the main graph only; the others go into the message.
Ort::Session load(const Network& network, Optimization optimization) {
  onnx::ModelProto proto = network.proto;
  std::vector<Tensor> tensors;
  std::vector<std::string> names;
  std::vector<Ort::Value> values;
  editEachGraph(*proto.mutable_graph(), [&](onnx::GraphProto& graph) {
    for (onnx::TensorProto& initializer : *graph.mutable_initializer()) {
      if (initializer.data_location() != onnx::TensorProto::EXTERNAL) continue;
      const Tensor tensor = network.sourceOf(initializer).read();
      // Shape inference may need to read an integer tensor, which it cannot do from outside.
      const bool describesShapes = tensor.type() == ElementType::Int64 || tensor.type() == ElementType::Int32;
      if (&graph == &proto.graph() && isConvertible(tensor.type()) && !describesShapes) {
        names.push_back(initializer.name());
        values.push_back(borrow(tensors.emplace_back(tensor)));
      } else {
        initializer.clear_data_location();
        initializer.clear_external_data();
        initializer.set_raw_data(tensor.bytes());
      }
    }
  });
  std::string bytes;
  if (!proto.SerializeToString(&bytes)) throw Error("A nested graph holds more than 2 GiB of weights.");
  Ort::SessionOptions options = optionsFor(optimization);
  if (!names.empty()) options.AddExternalInitializers(names, values);
  return Ort::Session(environment(), bytes.data(), bytes.size(), options);
}

Ort::Session loadOrSimplify(const Network& network, Optimization optimization) {
  try {
    return load(network, optimization);
  } catch (const Ort::Exception&) {
    // Some valid graphs trip an optimizer.
    if (optimization == Optimization::Off || optimization == Optimization::Default) throw;
    return load(network, Optimization::Off);
  }
}

std::vector<const char*> pointersTo(const std::vector<std::string>& names) {
  std::vector<const char*> pointers;
  pointers.reserve(names.size());
  for (const std::string& name : names) pointers.push_back(name.c_str());
  return pointers;
}

}  // namespace

struct Session::State {
  explicit State(Ort::Session loaded)
      : session(std::move(loaded)), inputs(session.GetInputNames()), outputs(session.GetOutputNames()) {}

  Ort::Session session;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

Session::Session(const Network& network, Optimization optimization)
    : state_(guarded([&] { return std::make_unique<State>(loadOrSimplify(network, optimization)); })) {}

Session::Session(const std::filesystem::path& file, Optimization optimization)
    : state_(guarded([&] {
        return std::make_unique<State>(Ort::Session(environment(), file.c_str(), optionsFor(optimization)));
      })) {}

Session::Session(Session&&) noexcept = default;
Session::~Session() = default;

std::vector<Tensor> Session::run(const Feed& feed, const Progress& progress) const {
  progress.throwIfStopped();
  try {
    std::vector<Ort::Value> inputs;
    for (const std::string& name : state_->inputs) {
      const auto found = feed.find(name);
      if (found == feed.end()) throw Error(fmt::format("There is no value for the input \"{}\".", name));
      inputs.push_back(borrow(found->second));
    }
    Ort::RunOptions options;
    options.SetRunLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
    const std::stop_callback terminate(progress.stopToken(), [&] { options.SetTerminate(); });
    auto results =
        state_->session.Run(options, pointersTo(state_->inputs).data(), inputs.data(), inputs.size(),
                            pointersTo(state_->outputs).data(), state_->outputs.size());
    std::vector<Tensor> outputs;
    outputs.reserve(results.size());
    for (Ort::Value& result : results) outputs.push_back(adopt(std::move(result), feed));
    return outputs;
  } catch (const Ort::Exception& error) {
    progress.throwIfStopped();  // a terminated run reports a plain failure
    throw Error(fmt::format("ONNX Runtime says: {}", error.what()));
  }
}

KernelCensus countKernels(const std::filesystem::path& file) {
  const QTemporaryDir folder;
  const std::string optimized = folder.filePath("optimized.onnx").toStdString();
  guarded([&] {
    Ort::SessionOptions options = optionsFor(Optimization::Default);
    options.SetOptimizedModelFilePath(optimized.c_str());
    options.AddConfigEntry("session.optimized_model_external_initializers_file_name", "optimized.data");
    return Ort::Session(environment(), file.c_str(), options);
  });

  static const std::unordered_map<std::string_view, int KernelCensus::*> kKinds{
      {"QLinearConv", &KernelCensus::integer},
      {"QLinearMatMul", &KernelCensus::integer},
      {"QGemm", &KernelCensus::integer},
      {"ConvInteger", &KernelCensus::integer},
      {"MatMulInteger", &KernelCensus::integer},
      {"MatMulIntegerToFloat", &KernelCensus::integer},
      {"DynamicQuantizeMatMul", &KernelCensus::integer},
      {"DynamicQuantizeLSTM", &KernelCensus::integer},
      {"QAttention", &KernelCensus::integer},
      {"MatMulNBits", &KernelCensus::packed},
      {"Conv", &KernelCensus::floating},
      {"FusedConv", &KernelCensus::floating},
      {"ConvTranspose", &KernelCensus::floating},
      {"MatMul", &KernelCensus::floating},
      {"FusedMatMul", &KernelCensus::floating},
      {"Gemm", &KernelCensus::floating},
      {"FusedGemm", &KernelCensus::floating},
      {"Attention", &KernelCensus::floating},
      {"LSTM", &KernelCensus::floating},
      {"GRU", &KernelCensus::floating},
      {"RNN", &KernelCensus::floating},
  };
  // Not through readModel(), which would refuse it: the runtime lists a nested graph's tensors twice.
  Network network;
  if (std::ifstream stream(optimized, std::ios::binary); !network.proto.ParseFromIstream(&stream))
    throw Error("ONNX Runtime wrote no optimized graph.");
  const std::unordered_set<std::string> constants = constantValues(network);
  KernelCensus census;
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const auto& node : graph.node()) {
      const auto kind = kKinds.find(node.op_type());
      if (kind == kKinds.end()) continue;
      const int weight = node.op_type().starts_with("QLinear") || node.op_type() == "QGemm" ? 3 : 1;
      if (constants.contains(node.input(0)) || constants.contains(node.input(weight)))
        ++(census.*kind->second);
    }
  });
  return census;
}

std::string memoryShortfall(int64_t tensorBytes) {
  // The runtime holds a tensor twice while it loads and repacks it.
  const int64_t needed = 2 * tensorBytes;
  const int64_t available = availableMemory();
  if (needed <= available) return {};
  return fmt::format("Running the model needs about {} of memory, and {} is free.", formatBytes(needed),
                     formatBytes(available));
}

}  // namespace quantscope
