#include "core/project/model_data.h"
#include "core/project/project.h"
#include "tests/data/sample_files.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

class DecoderTest : public QObject {
  Q_OBJECT

  Scratch scratch_;

 private Q_SLOTS:
  void bothBranchesGetTheFloatModelsOwnTokens() {
    const fs::path folder = putTranslator(scratch_ / "hub", "onnx");
    const DataSettings settings{put(scratch_ / "a.txt", "a good film\nbad\n")};
    const auto samples =
        openModelData(settings, readModel(folder / "onnx/decoder_model_merged.onnx")).calibration;
    QCOMPARE(samples->count(), 4);
    QCOMPARE(valuesOf(*samples, 0, "input_ids"), (Floats{8, 9, 10}));
    QCOMPARE(valuesOf(*samples, 0, "use_cache_branch"), Floats{0});
    QCOMPARE(samples->read(0).at("encoder_hidden_states").shape(), (Shape{1, 5, 16}));
    QCOMPARE(valuesOf(*samples, 3, "encoder_attention_mask"), Floats(3, 1));
    QCOMPARE(samples->nameOf(2), "sample 2 (line 2 of a.txt), with a cache");

    for (const int step : {1, 2}) {
      QCOMPARE(valuesOf(*samples, step, "use_cache_branch"), Floats{1});
      const Floats cache = valuesOf(*samples, step, "past_key_values.0.decoder.key");
      const int64_t cached = std::ssize(cache) / 16;
      Floats embeddings(cache.size());
      for (int64_t place = 0; place < cached; ++place) embeddings[16 * place + 8 + place] = 1;
      QCOMPARE(cache, embeddings);
      QCOMPARE(valuesOf(*samples, step, "input_ids"), Floats{8.0f + cached});
      QCOMPARE(cached, 3 - step);
    }
  }

  void generationKeepsToTheModelsRules() {
    const fs::path folder = putTranslator(scratch_ / "rules");
    const DataSettings settings{put(scratch_ / "ids.npy", npy("<i8", {1, 2}, std::vector<int64_t>{4, 7}))};
    const auto tokensUnder = [&](const char* rules) {
      put(folder / "generation_config.json", rules);
      return valuesOf(*openModelData(settings, readModel(folder / "decoder_model_merged.onnx")).calibration,
                      0, "input_ids");
    };
    QCOMPARE(tokensUnder(R"({"forced_decoder_ids": [[1, null], [2, 2]], "eos_token_id": [5]})"),
             (Floats{8, 9, 2, 3, 4}));
    QCOMPARE(tokensUnder(R"({"lang_to_id": {"a": 1, "b": 9}, "task_to_id": {"transcribe": 4},
                             "no_timestamps_token_id": 6, "eos_token_id": 8})"),
             (Floats{8, 9, 4, 6, 7}));
    for (const std::string language : {"<|de|>", "de", "German"}) {
      const QString named = R"({"lang_to_id": {"<|en|>": 9, "<|de|>": 1}, "task": "translate",
          "eos_token_id": 7, "task_to_id": {"transcribe": 4, "translate": 5}, "language": "%1"})";
      QCOMPARE(tokensUnder(named.arg(language.c_str()).toUtf8().data()), (Floats{8, 1, 5, 6}));
    }
    VERIFY_MENTIONS(
        messageOf<InputError>([&] { tokensUnder(R"({"lang_to_id": {"<|en|>": 9}, "language": "xx"})"); }),
        "\"xx\"");
    QCOMPARE(tokensUnder(R"({"eos_token_id": 99, "max_target_positions": 5})"), (Floats{8, 9, 10, 11, 0}));
  }

  void theInputsOfNewerDecodersAreFilledIn() {
    const fs::path folder =
        put(scratch_ / "genai/genai_config.json", R"({"model": {"decoder": {"head_size": 8}}})")
            .parent_path();
    const auto model = readModel(writeModel(folder / "model.onnx", R"(
        g (int64[batch, length] input_ids, float[batch, 2, past, size] "past_key_values.0.key",
           float[batch, 16, 3] "past_conv.0", int64 num_logits_to_keep) => (int64[batch, length] y) {
          y = Identity(input_ids) })"));
    for (const DataSettings& settings : {DataSettings(), DataSettings{put(folder / "ids.csv", "4,5,6\n")}}) {
      const auto samples = openData(settings, *model).calibration;
      QCOMPARE(samples->read(0).at("past_key_values.0.key").shape(), (Shape{1, 2, 0, 8}));
      QCOMPARE(valuesOf(*samples, 0, "num_logits_to_keep"), Floats{0});
      if (!samples->synthetic) QCOMPARE(valuesOf(*samples, 0, "past_conv.0"), Floats(48));
    }
  }

  void aFolderListsItsModelsWithoutTheirVariants() {
    const fs::path root = putTranslator(scratch_ / "listed", "onnx");
    fs::create_symlink("encoder_model.onnx", root / "onnx/encoder_model_q4f16.onnx");
    fs::create_symlink("encoder_model.onnx", root / "onnx/encoder_model_q2.onnx");
    writeModel(root / "onnx/vocoder.onnx", "g (float[1, 2] x) => (float[1, 2] y) { y = Neg(x) }");
    const ModelFolder folder = listModelFolder(root);
    QCOMPARE(folder.models, (std::vector<fs::path>{"onnx/encoder_model.onnx",
                                                   "onnx/decoder_model_merged.onnx", "onnx/vocoder.onnx"}));
    VERIFY_MENTIONS(QString::fromStdString(folder.notes.at(0)), "encoder_model_q4f16.onnx");

    const auto open = [&](const fs::path& samples) {
      return Project::open(folder, {{.data = {samples}}}).members;
    };
    const std::vector<Project::Member> members = open(put(scratch_ / "a.txt", "a good film\nbad\n"));
    QVERIFY(!members[0].data.calibration->synthetic && !members[1].data.calibration->synthetic);
    QVERIFY(members[2].data.calibration->synthetic && hasNote(*members[2].data.calibration, "vocoder.onnx"));
    VERIFY_MENTIONS(messageOf<InputError>([&] { open(scratch_ / "absent.txt"); }), "No such file");
    VERIFY_MENTIONS(messageOf<InputError>([&] { listModelFolder(root / "absent"); }), "no .onnx file");
  }
};

QUANTSCOPE_SUITE(DecoderTest)
#include "decoder_test.moc"
