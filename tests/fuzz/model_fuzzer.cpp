#include "core/model/model.h"
#include "core/model/network_writer.h"
#include "tests/fuzz/sample_fuzzing.h"

using namespace quantscope;

// Any bytes are either refused with an InputError, or are a model whose layers are consistent.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const auto model = readModel(fuzz::fileHolding("model.onnx", fuzz::textOf(data, size)));
    for (const Layer& layer : model->layers) {
      if (layer.layout.size() != layer.source.size() || layer.quantizable != layer.reason.empty())
        std::abort();
      if (layer.channelAxis && layer.source.shape.at(*layer.channelAxis) != layer.layout.channels)
        std::abort();
      if (layer.source.byteSize() < 1 << 20) layer.source.read();
    }
    writtenSize(*model->network);
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
