#include <fmt/format.h>
#include <onnx/checker.h>
#include <sys/stat.h>

#include <fstream>

#include "core/base/atomic_file.h"
#include "core/formats/convert.h"
#include "core/model/graph.h"
#include "core/model/network_writer.h"
#include "core/model/value_types.h"
#include "core/model/wire_format.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

const Tensor kWeight = randomTensor({32, 32});
const std::string kDense = "g (float[N, 32] x) => (float[N, 32] y) { y = MatMul(x, w) }";
const std::string kWithFunctions = R"(<ir_version: 10, opset_import: ["": 17, "local": 1]>)";
const std::string kFunction = R"( <domain: "local", opset_import: ["": 17, "local": 1]> )";

// A model file that a test changes before reading it.
struct Draft {
  explicit Draft(const std::string& text = kDense, const Initializers& initializers = {{"w", kWeight}}) {
    if (!proto.ParseFromString(readFile(writeModel(path, text, initializers)))) throw Error("no model");
  }

  onnx::GraphProto& graph() { return *proto.mutable_graph(); }
  onnx::TensorProto& weight() { return *graph().mutable_initializer(0); }

  void referTo(const std::map<std::string, std::string>& entries) {
    weight().clear_raw_data();
    weight().set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : entries) {
      auto& entry = *weight().add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  std::shared_ptr<const Model> read() const {
    writeFileAtomically(path, proto.SerializeAsString());
    return readModel(path);
  }

  QString refusal() const {
    return messageOf<InputError>([&] { read(); });
  }

  Scratch folder;
  fs::path path = folder / "model.onnx";
  onnx::ModelProto proto;
};

bool holdsTheWeight(const Model& model) {
  return model.layers.size() == 1 && model.layers[0].source.read().bytes() == kWeight.bytes();
}

// What onnx's full check says of the model as it is written again; empty if it passes.
QString complaintAbout(const Model& model) {
  const Scratch folder;
  StagedModel(*model.network, folder / "copy.onnx", {}).commit();
  return messageOf<std::exception>(
      [&] { onnx::checker::check_model((folder / "copy.onnx").string(), true); });
}

QString refusalOfBytes(const std::string& bytes) {
  const Scratch folder;
  writeFileAtomically(folder / "model.onnx", bytes);
  return messageOf<InputError>([&] { readModel(folder / "model.onnx"); });
}

std::string nestedIfs(int depth) {
  std::string body = "v0 = Identity(x)";
  for (int i = 1; i <= depth; ++i) {
    body = fmt::format(
        "v{0} = If(c) <then_branch = t () => (float[1] v{1}) {{ {2} }}, else_branch = e () => (float[1] x) "
        "{{}}>",
        i, i - 1, body);
  }
  return fmt::format("g (bool c, float[1] x) => (float[1] v{}) {{ {} }}", depth, body);
}

}  // namespace

class ReadingTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void factsDescribeTheFile() {
    Draft draft;
    draft.proto.set_producer_name("pytorch");
    draft.proto.set_producer_version("2.1");
    const auto model = draft.read();
    QCOMPARE(model->producer, "pytorch 2.1");
    QCOMPARE(model->opsets.at("ai.onnx"), 17);
    QCOMPARE(model->nodeCount, 1);
    QCOMPARE(model->fileBytes, fs::file_size(draft.path));
    QCOMPARE(describe(model->inputs.at(0)), "float32 N×32");
    QVERIFY(isStub(model->network->proto.graph().initializer(0)));
    QVERIFY(holdsTheWeight(*model));
  }

  void aTensorOfManyChunksReadsWhole() {
    const Tensor large = randomTensor({32, 40'001});
    QVERIFY(makeModel(kDense, {{"w", large}})->layers[0].source.read().bytes() == large.bytes());
  }

  void floatDataReadsInOnePieceOrSeveral() {
    Draft draft;
    draft.weight().clear_raw_data();
    draft.weight().mutable_float_data()->Add(kWeight.floats().begin(), kWeight.floats().end());
    QVERIFY(holdsTheWeight(*draft.read()));

    // Protobuf joins a field's pieces, and the pieces of the graph too.
    draft.weight().mutable_float_data()->Truncate(512);
    const std::string tensor = draft.weight().SerializeAsString() + wire::header(4, 2048) +
                               std::string(kWeight.bytes().substr(2048));
    const std::string graph = wire::header(5, std::ssize(tensor)) + tensor;
    draft.graph().clear_initializer();
    writeFileAtomically(draft.path,
                        draft.proto.SerializeAsString() + wire::header(7, std::ssize(graph)) + graph);
    QVERIFY(holdsTheWeight(*readModel(draft.path)));
  }

  void narrowValuesComeFromInt32Data() {
    onnx::TensorProto proto;
    proto.add_dims(2);
    proto.set_data_type(onnx::TensorProto::FLOAT16);
    proto.add_int32_data(0x3c00);
    proto.add_int32_data(0xc000);
    const Tensor values = toFloat32(tensorFromProto(proto));
    QCOMPARE(values.floats()[0], 1.0F);
    QCOMPARE(values.floats()[1], -2.0F);
  }

  void externalDataMayBeUnalignedInASubfolderAndWithoutLength() {
    Draft draft;
    fs::create_directory(draft.folder / "my data");
    writeFileAtomically(draft.folder / "my data/a..b", "pad" + std::string(kWeight.bytes()) + "rest");
    draft.referTo({{"location", "my data/a..b"}, {"offset", "3"}});
    const auto model = draft.read();
    QVERIFY(holdsTheWeight(*model));
    QVERIFY(fs::equivalent(model->dataFiles.at(0), draft.folder / "my data/a..b"));
    QCOMPARE(model->fileBytes, fs::file_size(draft.path) + 4103);
  }

  void smallExternalTensorsBecomeInline() {
    Draft draft(kDense, {{"w", randomTensor({32, 2})}});
    writeFileAtomically(draft.folder / "w", draft.weight().raw_data());
    draft.referTo({{"location", "w"}});
    QCOMPARE(draft.read()->network->proto.graph().initializer(0).raw_data(), readFile(draft.folder / "w"));
  }

  void aHubCacheOfLinksIsFollowed() {
    Draft draft;
    draft.referTo({{"location", "model.onnx_data"}});
    fs::create_directory(draft.folder / "blobs");
    fs::create_directory(draft.folder / "snapshot");
    writeFileAtomically(draft.folder / "blobs/1", draft.proto.SerializeAsString());
    writeFileAtomically(draft.folder / "blobs/2", kWeight.bytes());
    fs::create_symlink("../blobs/1", draft.folder / "snapshot/model.onnx");
    fs::create_symlink("../blobs/2", draft.folder / "snapshot/model.onnx_data");
    const auto model = readModel(draft.folder / "snapshot/model.onnx");
    QVERIFY(holdsTheWeight(*model));
    QVERIFY(fs::equivalent(model->path, draft.folder / "blobs/1") ||
            fs::equivalent(model->dataFiles.at(0), draft.folder / "blobs/1"));
  }

  void unusableExternalDataIsRefusedByCause() {
    const Scratch elsewhere;
    writeFileAtomically(elsewhere / "data", kWeight.bytes());
    const auto refusal = [&](const std::map<std::string, std::string>& entries) {
      Draft draft;
      writeFileAtomically(draft.folder / "data", kWeight.bytes());
      fs::create_symlink(elsewhere / "data", draft.folder / "link");
      draft.referTo(entries);
      return draft.refusal();
    };
    QVERIFY(refusal({{"location", "gone.bin"}}).contains("gone.bin is missing"));
    QVERIFY(refusal({{"location", "data"}, {"offset", "1"}}).contains("too short"));
    QVERIFY(refusal({{"location", "data"}, {"offset", "-1"}}).contains("invalid offset"));
    QVERIFY(refusal({{"location", "data"}, {"length", "8"}}).contains("holds 8 bytes"));
    QVERIFY(refusal({{"location", "../data"}}).contains("outside"));
    QVERIFY(refusal({{"location", elsewhere / "data"}}).contains("outside"));
    QVERIFY(refusal({{"location", "link"}}).contains("outside"));
    QVERIFY(refusal({}).contains("names no file"));
  }

  void aReplacedFileStillReads() {
    const Draft draft;
    const auto model = draft.read();
    writeFileAtomically(draft.path, "something else");
    QVERIFY(holdsTheWeight(*model));
  }

  void aFileChangedInPlaceIsReported() {
    const Draft draft;
    auto model = draft.read();
    fs::resize_file(draft.path, 100);
    QVERIFY(messageOf<InputError>([&] { model->layers[0].source.read(); }).contains("has changed"));

    model = draft.read();
    const auto opened = fs::last_write_time(draft.path);
    std::fstream(draft.path, std::ios::in | std::ios::out).seekp(1000) << "rewritten";
    fs::last_write_time(draft.path, opened + std::chrono::milliseconds(10));  // file clocks are coarse
    QVERIFY(messageOf<InputError>([&] { model->layers[0].source.read(); }).contains("has changed"));
  }

  void otherFilesAreNamedForWhatTheyAre() {
    QVERIFY(refusalOfBytes("").contains("empty"));
    QVERIFY(refusalOfBytes("version https://git-lfs.github.com/spec/v1\noid sha256:0\n").contains("Git LFS"));
    QVERIFY(refusalOfBytes("PK\x03\x04 archive/data.pkl").contains("PyTorch"));
    QVERIFY(refusalOfBytes("\x02\0\0\0\0\0\0\0{}"s).contains("safetensors"));
    QVERIFY(refusalOfBytes("plain words").contains("not an ONNX model"));
    const Scratch folder;
    QVERIFY(messageOf<InputError>([&] { readModel(folder / ""); }).contains("folder"));
    QVERIFY(messageOf<InputError>([&] { readModel(folder / "gone.onnx"); }).contains("gone.onnx"));
    QCOMPARE(mkfifo((folder / "pipe").c_str(), 0600), 0);
    QVERIFY(messageOf<InputError>([&] { readModel(folder / "pipe"); }).contains("not a regular file"));
  }

  void everyTruncationIsRefused() {
    const std::string whole = Draft(kDense, {{"w", randomTensor({32, 1})}}).proto.SerializeAsString();
    for (size_t length = 1; length < whole.size(); ++length) {
      const QString message = refusalOfBytes(whole.substr(0, length));
      QVERIFY2(message.contains("truncated") || message.contains("damaged"), qPrintable(message));
    }
  }

  void impossibleTensorsAreRefusedByName() {
    const auto refusal = [](const Shape& shape, int type = onnx::TensorProto::FLOAT) {
      Draft draft;
      draft.weight().mutable_dims()->Assign(shape.begin(), shape.end());
      draft.weight().set_data_type(type);
      return draft.refusal();
    };
    QVERIFY(refusal({32, 64}).contains("\"w\" holds 4096 bytes"));
    QVERIFY(refusal({32, (int64_t{1} << 59) + 32}).contains("too large"));
    QVERIFY(refusal({-32, -32}).contains("negative"));
    QVERIFY(refusal(Shape(33, 1)).contains("limit on rank"));
    QVERIFY(refusal({32, 32}, 99).contains("element type 99"));
  }

  void brokenGraphsAreRefusedByCause() {
    const auto refusal = [](const std::string& body) {
      return Draft("g (float[1] x) => (float[1] y) {" + body + "}", {}).refusal();
    };
    QVERIFY(refusal("a = Add(x, y) y = Relu(a)").contains("cycle"));
    QVERIFY(refusal("y = If(x) <then_branch = t () => (float[1] z) { z = Relu(y) }>").contains("cycle"));
    QVERIFY(refusal("y = Add(x, lost)").contains("\"lost\""));
    QVERIFY(refusal("y = Relu(x) y = Tanh(x)").contains("twice"));
  }

  void nestingHasALimit() {
    QCOMPARE(complaintAbout(*makeModel(nestedIfs(30))), "");
    const Scratch folder;
    for (const int depth : {31, 40}) {
      QVERIFY(messageOf<InputError>([&] {
                readModel(writeModel(folder / "m.onnx", nestedIfs(depth)));
              }).contains("30 levels"));
    }
  }

  void functionsThatNeverEndAreRefused() {
    const std::string main = kWithFunctions + "g (float[1] x) => (float[1] y) { y = local.F0(x) }";
    QVERIFY(
        Draft(main + kFunction + "F0 (a) => (b) { b = local.F0(a) }", {}).refusal().contains("recursive"));
    std::string doubling = main;
    for (int i = 0; i < 50; ++i) {
      doubling +=
          kFunction + fmt::format("F{0} (a) => (b) {{ t = local.F{1}(a) b = local.F{1}(t) }}", i, i + 1);
    }
    QVERIFY(Draft(doubling, {}).refusal().contains("1000000 nodes"));
  }

  void nodesAreSortedAndConstantsBecomeInitializers() {
    const auto model = makeModel(R"(g (float[2] x) => (float[2] y) {
      y = Mul(a, k)  a = Add(x, b)  b = Constant <value_floats = [1.0, 2.0]> ()  k = Constant <value_float = 3.0> () })");
    QCOMPARE(complaintAbout(*model), "");
    QCOMPARE(model->network->proto.graph().node_size(), 2);
    QCOMPARE(model->layers.at(0).source.shape, Shape{2});
    QCOMPARE(model->layers.at(1).source.read().floats()[0], 3.0F);
    QCOMPARE(inferValueTypes(*model->network).at("a").shape, Shape{2});
  }

  void aFunctionCalledTwiceStoresItsConstantOnce() {
    Draft draft(
        kWithFunctions + R"(g (float[N, 32] x) => (float[N, 32] y, float[N, 32] same) {
        t, same = local.Dense <slope = 0.5> (x)  y = local.Dense(t) })" +
        kFunction +
        R"(Dense <slope: float = 0.25> (a) => (b, a) { t = MatMul(a, w)  b = LeakyRelu <alpha: float = @slope> (t) })");
    onnx::NodeProto& constant = *draft.proto.mutable_functions(0)->add_node() = makeNode("Constant", {}, "w");
    constant.add_attribute()->set_name("value");
    *constant.mutable_attribute(0)->mutable_t() = draft.weight();
    draft.graph().clear_initializer();
    const auto model = draft.read();
    QVERIFY(holdsTheWeight(*model));
    QCOMPARE(model->layers[0].nodes.size(), 2);
    QCOMPARE(complaintAbout(*model), "");
    const GraphIndex index(*model->network);
    QCOMPARE(floatAttribute(*index.producer("t"), "alpha", 0), 0.5F);
    QCOMPARE(floatAttribute(*index.producer("y"), "alpha", 0), 0.25F);
    QCOMPARE(index.producer("same")->input(0), "x");
  }

  void siblingBranchesMayReuseNames() {
    const auto model = makeModel(R"(g (bool c) => (float[1] y) { [choice] y = If(c) <
      then_branch = t () => (float[1] w) { w = Constant <value = float[1] {1}> () },
      else_branch = e () => (float[1] w) { w = Constant <value = float[1] {2}> () }> })");
    QCOMPARE(model->layers.at(0).id, (LayerId{"w", "choice/then_branch"}));
    QCOMPARE(model->layers.at(1).id, (LayerId{"w", "choice/else_branch"}));
    QVERIFY(model->layers[0].value != model->layers[1].value);
    QCOMPARE(complaintAbout(*model), "");
  }

  void onlyRealDefaultsStayInputs() {
    const std::string text =
        "g (float[N, 32] x, float[32, 32] w, float[32] b) => (float[N, 32] y) { y = Gemm(x, w, b) }";
    Initializers tensors = {{"w", kWeight}, {"b", randomTensor({32})}};
    const auto old = makeModel(R"(<ir_version: 3, opset_import: ["": 7]>)" + text, tensors);
    QCOMPARE(old->network->proto.graph().input_size(), 1);
    QCOMPARE(complaintAbout(*old), "");
    QCOMPARE(makeModel(text, tensors)->network->proto.graph().input_size(), 1);

    tensors["unlisted"] = randomTensor({1});
    const auto withDefault = makeModel(text, tensors);
    QCOMPARE(withDefault->inputs.size(), 1);
    QCOMPARE(withDefault->network->proto.graph().input_size(), 2);
    QCOMPARE(withDefault->network->proto.graph().input(1).name(), "b");
  }

  void sparseTensorsBecomeDense() {
    const auto draftWith = [](Draft& draft, const Tensor& indices) {
      auto& sparse = *draft.graph().add_sparse_initializer();
      sparse.add_dims(32);
      sparse.add_dims(32);
      sparse.mutable_values()->set_name("w");
      storeInline(*sparse.mutable_values(), Tensor::of<float>(ElementType::Float32, {1}, {7}));
      storeInline(*sparse.mutable_indices(), indices);
    };
    for (const Tensor& indices : {Tensor::of<int64_t>(ElementType::Int64, {1}, {34}),
                                  Tensor::of<int64_t>(ElementType::Int64, {1, 2}, {1, 2})}) {
      Draft draft(kDense, {});
      draftWith(draft, indices);
      const Tensor dense = draft.read()->layers.at(0).source.read();
      QCOMPARE(dense.floats()[34], 7.0F);
      QCOMPARE(std::ranges::count(dense.floats(), 0.0F), 1023);
    }
    Draft draft(kDense, {});
    draftWith(draft, Tensor::of<int64_t>(ElementType::Int64, {1}, {1024}));
    QVERIFY(draft.refusal().contains("sparse tensor \"w\""));
  }

  void readingCanBeStopped() {
    const std::stop_source stop;
    stop.request_stop();
    QVERIFY_THROWS_EXCEPTION(Cancelled, readModel(Draft().path, Progress(stop.get_token())));
  }
};

QUANTSCOPE_SUITE(ReadingTest)
#include "reading_test.moc"
