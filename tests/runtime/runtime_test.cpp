#include "core/runtime/runtime.h"

#include <QLibraryInfo>

#include "core/base/atomic_file.h"
#include "core/runtime/ort_message.h"
#include "core/runtime/provider.h"
#include "core/runtime/runtime_files.h"
#include "core/runtime/session.h"
#include "tests/support/suites.h"
#include "tests/support/test_folders.h"
#include "tests/support/test_models.h"
#include "tests/support/test_runtimes.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

namespace {

QString refusalOf(const RuntimeChoice& choice) {
  return messageOf<InputError>([&] { return Runtime(choice); });
}

}  // namespace

class RuntimeTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void cleanup() { Runtime({}).makeCurrent(); }

  void theCarriedRuntimeComputesOnTheCpuWithoutTelemetry() {
    const RuntimeInfo info = Runtime::current().info();
    QCOMPARE(describe(info), "ONNX Runtime " + info.version + " (CPUExecutionProvider)");
    QVERIFY(info.version.starts_with("1."));
    QCOMPARE(qgetenv("ORT_DISABLE_TELEMETRY"), "1");
    for (const char* name : {"cpu", "CPU", "CPUExecutionProvider"})
      QVERIFY(Runtime({.provider = name}).isOnCpu());
  }

  void anEnvironmentIsNamedByItsFolderOrItsInterpreter() {
    const RuntimeInfo carried = Runtime::current().info();
    QCOMPARE(Runtime({runtimesEnvironment()}).info(), carried);
    QCOMPARE(Runtime({runtimesEnvironment() / "bin/python"}).info(), carried);
  }

  void sessionsOfTwoLibrariesLiveSideBySide() {
    const auto model = makeModel("m (float[2] x) => (float[2] y) { y = Neg(x) }");
    const Session first(model->path, Optimization::Default);
    const Runtime other({oldestRuntime()});
    QVERIFY(other.info().version != Runtime::current().info().version);
    other.makeCurrent();
    QCOMPARE(Runtime::current().info(), other.info());
    const Session second(model->path, Optimization::Default);
    const Feed feed{{"x", Tensor::of<float>(ElementType::Float32, {2}, {1, -3})}};
    for (const Session* session : {&first, &second}) QCOMPARE(session->run(feed).front().floats()[1], 3.0F);
  }

  void whatIsNoRuntimeIsRefusedWithTheCause() {
    const Scratch folder;
    writeFileAtomically(folder / "libonnxruntime.so", "text");
    fs::create_directory(folder / "empty");
    QVERIFY(refusalOf({folder / "absent"}).contains("No such file"));
    QVERIFY(refusalOf({folder / "empty"}).contains("holds no ONNX Runtime"));
    QVERIFY(refusalOf({folder / "libonnxruntime.so"}).contains("no usable ONNX Runtime"));
    const fs::path qt = QLibraryInfo::path(QLibraryInfo::LibrariesPath).toStdString();
    QVERIFY(refusalOf({qt / "libQt6Core.so.6"}).contains("but not ONNX Runtime"));
    QVERIFY(refusalOf({installationFolder() / "tests/libold_runtime.so"})
                .contains("1.16.3, which is too old. Quantscope needs 1.24"));
  }

  void aMissingProviderIsRefusedWithThoseThatThereAre() {
    const QString refusal = refusalOf({runtimesEnvironment(), "cuda"});
    QVERIFY2(refusal.contains("no provider \"cuda\". It offers CPU, qnn, webgpu."), qPrintable(refusal));
    QVERIFY(refusalOf({.provider = "/no/such/plug-in.so"}).contains("does not start"));
    QVERIFY(refusalOf({.options = {{"device_id", "1"}}}).contains("takes no options"));
  }

  void tensorRtGetsItsInt8FlagOnlyForAQuantizedGraph() {
    QVERIFY(tensorRtOptions({}, false).empty());
    QCOMPARE(tensorRtOptions({}, true).at("trt_int8_enable"), "1");
    QCOMPARE(tensorRtOptions({{"trt_int8_enable", "0"}}, true).at("trt_int8_enable"), "0");
  }

  void nvidiasLibrariesAreFoundWherePipPutsThem() {
    const Scratch packages;
    const std::vector<fs::path> wanted{
        packages / "nvidia/cuda_runtime/lib/libcudart.so.12", packages / "nvidia/cu13/lib/libcublasLt.so.13",
        packages / "nvidia/cu13/lib/libcublas.so.13", packages / "nvidia/cudnn/lib/libcudnn_ops.so.9",
        packages / "tensorrt_libs/libnvinfer.so.10"};
    for (const fs::path& file : wanted) put(file, "");
    put(packages / "nvidia/nccl/lib/libnccl.so.2", "");
    QCOMPARE(findNvidiaLibraries(packages / "onnxruntime/capi/libonnxruntime.so.1"), wanted);
  }

  void aPlugInTellsWhatItLeavesToTheCpu() {
#ifdef __SANITIZE_ADDRESS__
    QSKIP("The sanitizer's dlopen ignores the plug-in's search path, so QNN does not find its backend.");
#endif
    Runtime({runtimesEnvironment(), "QNN"}).makeCurrent();
    QCOMPARE(Runtime::current().info().provider, "QNNExecutionProvider");
    const auto model = makeModel("m (float[4,4] x) => (float y) { r = Relu(x)  y = Det(r) }");
    const Partition partition = Session(model->path, Optimization::Default).partition();
    QCOMPARE(partition.taken, 1);
    QCOMPARE(partition.left, (std::map<std::string, int>{{"Det", 1}}));
    QCOMPARE(Session(model->path, Optimization::Off).partition().taken, 0);
  }

  void failuresQuoteNoSourceCode() {
    const auto failureOf = [](const std::string& node) {
      const auto model = makeModel("m (float[] x) => (float[] y) <int64[2] s = {3, 5}> { " + node + " }");
      const Session session(model->path, Optimization::Off);
      return messageOf<Error>([&] { session.run({{"x", randomTensor({4, 2})}}); });
    };
    QCOMPARE(
        failureOf("[flat] y = Reshape(x, s)"),
        "ONNX Runtime says: The Reshape node \"flat\" failed: The input tensor cannot be reshaped to the "
        "requested shape. Input shape:{4,2}, requested shape:{3,5}");
    QCOMPARE(failureOf("y = MatMul(x, x)"),
             "ONNX Runtime says: A MatMul node failed: MatMul dimension mismatch");
    QCOMPARE(withoutSourceCode(
                 "/src/a/b.cc:7 void n::F<T>::operator()(std::function<void(int)>) const::<lambda(int)> "
                 "[with T = float] size > 0 was false. \n"),
             "size > 0 was false.");
  }

  void aFailedAllocationIsBadAlloc() {
#ifdef __SANITIZE_ADDRESS__
    QSKIP("The sanitizer ends the process instead.");
#endif
    const auto model = makeModel("m (int64[1] size) => (float[] y) { y = ConstantOfShape(size) }");
    const Feed feed{{"size", Tensor::of<int64_t>(ElementType::Int64, {1}, {int64_t{1} << 48})}};
    for (const Optimization level : {Optimization::Off, Optimization::Default})
      QVERIFY_THROWS_EXCEPTION(std::bad_alloc, Session(model->path, level).run(feed));
  }

  void anInputOfTheWrongRankIsAnErrorInEveryRelease() {
    const auto model =
        makeModel("m (float[] x) => (float[] y) { a = Conv(x, w)  r = Relu(a)  y = Conv(r, v) }",
                  {{"w", randomTensor({16, 3, 3, 3})}, {"v", randomTensor({16, 16, 3, 3})}});
    for (const fs::path& library : {fs::path(), oldestRuntime()}) {
      Runtime({library}).makeCurrent();
      const Session session(*model->network, Optimization::Faithful);
      QVERIFY(!messageOf<Error>([&] { session.run({{"x", randomTensor({1})}}); }).isEmpty());
    }
  }
};

QUANTSCOPE_SUITE(RuntimeTest)
#include "runtime_test.moc"
