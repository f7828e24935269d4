#include <fstream>

#include "core/base/temporary_folder.h"
#include "core/model/graph.h"
#include "core/model/model.h"
#include "core/model/slicer.h"
#include "core/runtime/session.h"

namespace quantscope {

namespace {

KernelCensus censusOf(const Network& network) {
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

}  // namespace

KernelCensus countKernels(const std::filesystem::path& file) {
  // Only a DequantizeLinear leaves the choice of kernel to the runtime, which takes seconds to optimize a
  // large graph.
  const auto stored = readModel(file)->network;
  if (!hasQdqPairs(*stored)) return censusOf(*stored);

  const TemporaryFolder folder;
  const std::filesystem::path optimized = folder.path() / "optimized.onnx";
  writeOptimized(file, optimized);
  // Not through readModel(), which would refuse it: the runtime lists a nested graph's tensors twice.
  Network network;
  if (std::ifstream stream(optimized, std::ios::binary); !network.proto.ParseFromIstream(&stream))
    throw Error("ONNX Runtime wrote no optimized graph.");
  return censusOf(network);
}

}  // namespace quantscope
