#include <zip.h>

#include <fstream>
#include <thread>

#include "core/tensor/strings.h"
#include "tests/data/sample_files.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

namespace {

fs::path putNpz(const fs::path& path, const std::map<std::string, std::string>& arrays,
                bool compress = false) {
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, bytes] : arrays) {
    zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
    const zip_int64_t index = zip_file_add(archive, (name + ".npy").c_str(), source, ZIP_FL_ENC_UTF_8);
    zip_set_file_compression(archive, index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 1);
  }
  zip_close(archive);
  return path;
}

// A float32 TensorProto of one dimension: the fields dims, data_type, name and raw_data.
std::string tensorProto(const std::string& name, const Floats& values) {
  const auto field = [](char tag, const std::string& bytes) {
    return std::string{tag, static_cast<char>(bytes.size())} + bytes;
  };
  return std::string{0x08, static_cast<char>(values.size()), 0x10, 1} + field(0x42, name) +
         field(0x4a, {reinterpret_cast<const char*>(values.data()), 4 * values.size()});
}

}  // namespace

class ArraysTest : public QObject {
  Q_OBJECT

  Scratch scratch_;

 private Q_SLOTS:
  void evaluationHasALimitOfItsOwnAndKnowsWhatCalibrates() {
    const Scratch folder;
    const Data data = openData(
        {.samples = put(folder / "x.npy", countingNpy({12, 1})), .maxSamples = 4, .maxEvaluationSamples = 6},
        Model{.inputs = {input({-1, 1})}});
    QCOMPARE(std::pair(data.calibration->count(), data.evaluation->count()),
             (std::pair<int64_t, int64_t>(4, 6)));
    QCOMPARE(&data.evaluation->source(), data.calibration.get());
    // Rows 0, 3, 6 and 9 calibrate, and rows 0, 2, 4 and so on evaluate.
    for (int64_t index = 0; index < 6; ++index) QCOMPARE(data.evaluation->isHeldOut(index), index % 3 != 0);
  }

  void readsWhatNumPyWrote() {
    const Data data =
        openData({sampleFile("calibration.npz"), sampleFile("evaluation.npz"), sampleFile("labels.npy")},
                 Model{.inputs = {input({-1, 1, 28, 28}, "image")}});
    QCOMPARE(data.calibration->count(), 128);
    QCOMPARE(data.evaluation->count(), 500);
    QCOMPARE(data.evaluation->origin, "evaluation.npz");
    QCOMPARE(data.evaluation->read(499).at("image").shape(), (Shape{1, 1, 28, 28}));
    QVERIFY(data.calibration->labels.empty());
    // Fashion-MNIST's test set starts with a boot, a pullover and two trousers.
    QVERIFY(std::ranges::equal(std::span(data.evaluation->labels).first(4), Labels{9, 2, 1, 1}));
  }

  void cutsAnArrayToWhatTheInputTakes_data() {
    QTest::addColumn<Shape>("stored");
    QTest::addColumn<Shape>("wanted");
    QTest::addColumn<int>("count");
    QTest::addColumn<Shape>("fed");
    QTest::newRow("rows") << Shape{5, 2, 3} << Shape{-1, 2, -1} << 5 << Shape{1, 2, 3};
    QTest::newRow("extra axis") << Shape{5, 2, 1, 3} << Shape{2, -1, 3} << 5 << Shape{2, 1, 3};
    QTest::newRow("fixed batch") << Shape{8, 3} << Shape{4, 3} << 2 << Shape{4, 3};
    QTest::newRow("scalars") << Shape{5} << Shape{} << 5 << Shape{};
    QTest::newRow("one scalar") << Shape{} << Shape{} << 1 << Shape{};
    QTest::newRow("no batch axis") << Shape{2, 3} << Shape{-1, 2, 3} << 1 << Shape{1, 2, 3};
    QTest::newRow("no channel axis") << Shape{5, 2, 3} << Shape{1, 1, 2, 3} << 5 << Shape{1, 1, 2, 3};
    QTest::newRow("flattened") << Shape{5, 6} << Shape{-1, 1, 2, 3} << 5 << Shape{1, 1, 2, 3};
  }

  void cutsAnArrayToWhatTheInputTakes() {
    QFETCH(const Shape, stored);
    QFETCH(const Shape, wanted);
    QFETCH(const int, count);
    QFETCH(const Shape, fed);
    const auto samples = open({put(scratch_ / "a.npy", countingNpy(stored))}, {input(wanted)});
    QCOMPARE(samples->count(), count);
    QCOMPARE(samples->read(count - 1).at("x").shape(), fed);
    QCOMPARE(valuesOf(*samples, count - 1), counting(elementCount(fed), (count - 1) * elementCount(fed)));
  }

  void convertsTypeByteOrderAndLayoutWithANote() {
    const std::vector<uint8_t> columnsOfBigEndian{0, 1, 0, 4, 0, 2, 0, 5, 1, 3, 0, 6};
    const auto samples =
        open({put(scratch_ / "a.npy", npy(">i2", {2, 3}, columnsOfBigEndian, true))}, {input({-1, 3})});
    QCOMPARE(valuesOf(*samples, 0), (Floats{1, 2, 259}));
    QCOMPARE(valuesOf(*samples, 1), (Floats{4, 5, 6}));
    QVERIFY(hasNote(*samples, "int16 to float32") && hasNote(*samples, "Fortran") &&
            hasNote(*samples, "Big-endian"));

    const auto images = open({put(scratch_ / "a.npy", countingNpy({4, 1, 2, 3}))}, {input({-1, 3, 1, 2})});
    QCOMPARE(valuesOf(*images, 1), (Floats{6, 9, 7, 10, 8, 11}));
    QVERIFY(hasNote(*images, "transposed"));
  }

  void bindsSeveralInputsByName() {
    const fs::path path =
        putNpz(scratch_ / "a.npz", {{"x", countingNpy({9, 2})},
                                    {"lengths", countingNpy({9})},
                                    {"past", countingNpy({2, 4, 0, 7})},
                                    {"rate/画", npy("<i8", {}, std::vector<int64_t>{16000})},
                                    {"meta", npy("|O", {1}, Floats{})}});
    const auto samples = open({path}, {input({-1}, "lengths", ElementType::Int32), input({4, 2}),
                                       input({4, -1, 7}, "past"), input({}, "rate/画", ElementType::Int64)});
    QCOMPARE(samples->count(), 2);
    QCOMPARE(valuesOf(*samples, 1), counting(8, 8));
    QCOMPARE(valuesOf(*samples, 1, "lengths"), counting(4, 4));
    QCOMPARE(valuesOf(*samples, 1, "rate/画"), Floats{16000});
    QCOMPARE(samples->read(1).at("past").shape(), (Shape{4, 0, 7}));
    QVERIFY(hasNote(*samples, "\"meta\"") && hasNote(*samples, "did not fill a batch"));
  }

  void fillsInWhatALanguageModelLacks() {
    using enum ElementType;
    const std::vector inputs{input({-1, -1}, "input_ids", Int64),
                             input({-1, -1}, "attention_mask", Int32),
                             input({-1, -1}, "position_ids", Int64),
                             input({-1, -1}, "token_type_ids", Int64),
                             input({-1, 2, -1, 4}, "past_key_values.0.key"),
                             input({1}, "use_cache_branch", Bool)};
    const std::string ids = npy("<i8", {2, 3}, std::vector<int64_t>{5, 6, 7, 8, 9, 4});
    const auto fresh = open({put(scratch_ / "ids.npy", ids)}, inputs);
    QCOMPARE(valuesOf(*fresh, 1, "input_ids"), (Floats{8, 9, 4}));
    QCOMPARE(valuesOf(*fresh, 1, "attention_mask"), Floats(3, 1));
    QCOMPARE(valuesOf(*fresh, 1, "position_ids"), counting(3));
    QCOMPARE(valuesOf(*fresh, 1, "token_type_ids"), Floats(3, 0));
    QCOMPARE(valuesOf(*fresh, 1, "use_cache_branch"), Floats{0});
    QCOMPARE(fresh->read(1).at("past_key_values.0.key").shape(), (Shape{1, 2, 0, 4}));
    QCOMPARE(fresh->nameOf(1), "sample 2 (index 1 of ids.npy)");
    QVERIFY(hasNote(*fresh, "filled in"));

    const auto cached =
        open({putNpz(scratch_ / "a.npz",
                     {{"input_ids", ids}, {"past_key_values.0.key", countingNpy({2, 2, 5, 4})}})},
             inputs);
    QCOMPARE(valuesOf(*cached, 0, "attention_mask"), Floats(8, 1));
    QCOMPARE(valuesOf(*cached, 0, "position_ids"), counting(3, 5));
    QCOMPARE(valuesOf(*cached, 0, "use_cache_branch"), Floats{1});
    VERIFY_MENTIONS(refusalOf({scratch_ / "ids.npy"}, {inputs[0], input({-1, -1, 4}, "past_values")}),
                    "nothing for");
  }

  void readsStringsIntoBatches() {
    const fs::path path =
        put(scratch_ / "a.npy", npy("<U2", {4}, std::vector<char32_t>{'a', 0, 0, 0, U'画', 'b', 'c', 0}));
    const Tensor fed = open({path}, {input({2, 1}, "x", ElementType::String)})->read(1).at("x");
    QCOMPARE(fed.shape(), (Shape{2, 1}));
    QVERIFY(std::ranges::equal(stringsOf(fed), std::vector<std::string>{"画b", "c"}));
  }

  void aFolderIsReadInNaturalOrderAndMayMixShapes() {
    const Scratch folder;
    for (int i = 1; i <= 20; ++i)
      put(folder / ("clip " + std::to_string(i) + ".npy"), countingNpy({i}, 100.0f * i));
    put(folder / "._clip 1.npy", "junk");
    put(folder / "README.md", "junk");
    const auto labels = put(folder / "labels.npy", countingNpy({20}));
    const auto samples = open({folder / "", {}, labels}, {input({-1, -1})});
    QCOMPARE(samples->count(), 20);
    for (int i = 1; i <= 20; ++i) QCOMPARE(valuesOf(*samples, i - 1), counting(i, 100.0f * i));
    QVERIFY(hasNote(*samples, "README.md"));
    VERIFY_MENTIONS(refusalOf({folder / "", {}, labels}, {input({2, -1})}), "1×1 and 1×2");
  }

  void aFixedBatchSpansFilesAndKeepsItsLabels() {
    const Scratch folder;
    for (int i = 0; i < 5; ++i) put(folder / (std::to_string(i) + ".npy"), countingNpy({3}, 3.0f * i));
    const auto samples =
        open({folder / "", {}, put(scratch_ / "labels.txt", "4\n3\n2\n1\n0")}, {input({2, 3})});
    QCOMPARE(samples->count(), 2);
    QCOMPARE(valuesOf(*samples, 1), counting(6, 6));
    QCOMPARE(samples->labels, (Labels{4, 3, 2, 1}));
  }

  void readsTestDataSetsByNameOrElseByPosition() {
    const Scratch folder;
    put(folder / "test_data_set_2/input_0.pb", tensorProto("", {1, 2}));
    put(folder / "test_data_set_2/input_1.pb", tensorProto("", {3}));
    put(folder / "test_data_set_2/output_0.pb", tensorProto("y", {9}));
    put(folder / "test_data_set_10/input_0.pb", tensorProto("z", {4}));
    put(folder / "test_data_set_10/input_1.pb", tensorProto("x", {5, 6, 7}));
    const std::vector inputs{input({-1}), input({1}, "z")};
    const auto samples = open({folder / ""}, inputs);
    QCOMPARE(samples->count(), 2);
    QCOMPARE(valuesOf(*samples, 0), (Floats{1, 2}));
    QCOMPARE(valuesOf(*samples, 1), (Floats{5, 6, 7}));
    put(folder / "test_data_set_10/input_0.pb", "\xff\xff");
    VERIFY_MENTIONS(refusalOf({folder / ""}, inputs), "input_0.pb is damaged");
  }

  void largeArraysAreReadFromManyThreadsInAnyOrder() {
    constexpr int64_t kRows = 50;
    constexpr int64_t kWidth = 50'000;
    Floats columns(kRows * kWidth);
    for (int64_t i = 0; i < std::ssize(columns); ++i) {
      const int64_t inRowOrder = i % kRows * kWidth + i / kRows;
      columns[i] = static_cast<float>(inRowOrder);
    }
    const std::string rows = countingNpy({kRows, kWidth});
    for (const fs::path& path : {putNpz(scratch_ / "stored.npz", {{"x", rows}}),
                                 putNpz(scratch_ / "deflated.npz", {{"x", rows}}, true),
                                 put(scratch_ / "fortran.npy", npy("<f4", {kRows, kWidth}, columns, true))}) {
      const auto samples = open({path}, {input({1, kWidth})});
      std::atomic<int> right = 0;
      std::vector<std::jthread> threads;
      for (const int step : {1, 7, 49}) {
        threads.emplace_back([&, step] {
          for (int64_t i = 0; i < kRows; ++i) {
            const int64_t row = i * step % kRows;
            right += valuesOf(*samples, row) == counting(kWidth, static_cast<float>(row * kWidth));
          }
        });
      }
      threads.clear();
      QCOMPARE(right.load(), 3 * kRows);
    }
  }

  void namesTheCauseOfAnUnusableFile_data() {
    QTest::addColumn<QByteArray>("bytes");
    QTest::addColumn<QString>("cause");
    const auto row = [](const char* name, const std::string& bytes, const char* cause) {
      QTest::newRow(name) << QByteArray::fromStdString(bytes) << cause;
    };
    const std::string good = countingNpy({4, 3});
    const std::string archive = readFile(putNpz(scratch_ / "a.npz", {{"x", good}}));
    std::string flipped = archive;
    flipped[archive.find(good) + good.size() - 3] ^= 1;
    row("empty", "", "empty");
    row("wrong shape", countingNpy({4, 5}), "\"x\" as float32 ?×3, but the file holds float32 4×5");
    row("no rows", countingNpy({0, 3}), "no samples");
    row("NaN", npy("<f4", {2, 3}, Floats{1, 2, 3, 4, std::nanf(""), 6}), "index 1 holds NaN");
    row("objects", npy("|O", {4}, Floats{}), "pickled");
    row("strings", npy("|S1", {1, 3}, std::vector{'a', 'b', 'c'}), "holds string 1×3");
    row("short strings", npy("<U3", {4}, Floats{}), "truncated");
    row("short values", good.substr(0, good.size() - 1), "truncated");
    row("short header", good.substr(0, 20), "truncated");
    row("overflowing shape", npy("<f4", {int64_t{1} << 40, int64_t{1} << 40}, Floats{}), "damaged");
    row("half an archive", archive.substr(0, archive.size() / 2), "truncated");
    row("flipped bit", flipped, "damaged");
    row("LFS pointer", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull");
    row("other names", readFile(putNpz(scratch_ / "a.npz", {{"a", good}, {"b", good}})),
        "\"b\" as float32 4×3");
  }

  void namesTheCauseOfAnUnusableFile() {
    QFETCH(const QByteArray, bytes);
    QFETCH(const QString, cause);
    const QString refusal = refusalOf({put(scratch_ / "mine.npz", bytes.toStdString())}, {input({-1, 3})});
    VERIFY_MENTIONS(refusal, cause);
    VERIFY_MENTIONS(refusal, "mine.npz");
  }

  void refusesWhatWouldSilentlyChangeTheSamples() {
    const fs::path fractions = put(scratch_ / "a.npy", npy("<f4", {1, 2}, Floats{1, 0.5}));
    VERIFY_MENTIONS(refusalOf({fractions}, {input({1, 2}, "x", ElementType::UInt8)}),
                    "cannot hold the value 0.5");
    VERIFY_MENTIONS(refusalOf({fractions}, {input({4, 2})}), "batches of 4");
    const fs::path uneven =
        putNpz(scratch_ / "a.npz", {{"x", countingNpy({4, 2})}, {"z", countingNpy({3, 2})}});
    VERIFY_MENTIONS(refusalOf({uneven}, {input({-1, 2}), input({-1, 2}, "z")}), "4 samples for \"x\" but 3");
    VERIFY_MENTIONS(refusalOf({scratch_ / "absent.npy"}, {input({1})}), "No such file");
  }

  void noticesAFileThatIsRewrittenWhileOpen() {
    for (const fs::path& path : {put(scratch_ / "a.npy", countingNpy({4, 3})),
                                 putNpz(scratch_ / "a.npz", {{"x", countingNpy({4, 3})}})}) {
      const auto samples = open({path}, {input({-1, 3})});
      std::ofstream(path) << countingNpy({400, 3});
      VERIFY_MENTIONS(messageOf<InputError>([&] { samples->read(3); }), "has changed");
    }
  }

  void syntheticInputsSuitALanguageModel() {
    const auto tokens = [](const char* name) {
      return Port{name, ElementType::Int64, Shape{-1, -1}, {"batch", "tokens"}};
    };
    const std::vector inputs{tokens("input_ids"), tokens("attention_mask"), tokens("token_type_ids"),
                             tokens("position_ids")};
    const Data data = openData({.inputShapes = {{"input_ids", {1, 20}}}}, Model{.inputs = inputs});
    const Samples& samples = *data.calibration;
    QVERIFY(samples.synthetic && data.evaluation == data.calibration);
    QCOMPARE(valuesOf(samples, 0, "attention_mask"), Floats(20, 1));
    QCOMPARE(valuesOf(samples, 0, "token_type_ids"), Floats(20, 0));
    QCOMPARE(valuesOf(samples, 0, "position_ids"), counting(20));
    QCOMPARE(valuesOf(samples, 3, "input_ids"), valuesOf(samples, 3, "input_ids"));
    QVERIFY(valuesOf(samples, 3, "input_ids") != valuesOf(samples, 4, "input_ids"));
  }

  void syntheticInputsSuitImageAndAudioModels() {
    QCOMPARE(open({}, {input({-1, 3, -1, -1})})->read(0).at("x").shape(), (Shape{1, 3, 224, 224}));
    QCOMPARE(open({}, {input({-1, -1, -1, 3})})->read(0).at("x").shape(), (Shape{1, 224, 224, 3}));
    const auto audio =
        open({}, {input({-1, -1}), input({2, -1, 128}, "state"), input({}, "sr", ElementType::Int64)});
    QCOMPARE(audio->read(0).at("state").shape(), (Shape{2, 1, 128}));
    QCOMPARE(valuesOf(*audio, 0, "sr"), Floats{16000});
  }

  void syntheticDataVariesThoughItsNameHoldsASetting() {
    for (const char* name : {"grayscale", "audio_segment"}) {
      const auto samples = open({}, {input({1, 64}, name)});
      QVERIFY(valuesOf(*samples, 0, name) != valuesOf(*samples, 1, name));
    }
    QCOMPARE(valuesOf(*open({}, {input({1, 2}, "scale_factor")}), 0, "scale_factor"), (Floats{1, 1}));
  }

  void syntheticInputsRefuseWrongShapesAtOnceAndStringsOnlyWhenRead() {
    VERIFY_MENTIONS(refusalOf({.inputShapes = {{"z", {1}}}}, {input({-1})}), "no such input");
    VERIFY_MENTIONS(refusalOf({.inputShapes = {{"x", {1, 4}}}}, {input({-1, 3})}), "float32 ?×3");
    VERIFY_MENTIONS(refusalOf({.inputShapes = {{"x", Shape(3, INT32_MAX)}}}, {input({-1, -1, -1})}),
                    "memory");
    const auto strings = open({}, {input({1}, "text", ElementType::String)});
    VERIFY_MENTIONS(messageOf<InputError>([&] { strings->read(0); }), "\"text\"");
  }
};

QUANTSCOPE_SUITE(ArraysTest)
#include "arrays_test.moc"
