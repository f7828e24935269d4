#include <cmath>

#include "core/score/transcripts.h"
#include "core/score/variation.h"
#include "tests/score/judged_outputs.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

constexpr const char* kPicture = "float[1,3,8,8] x";
constexpr const char* kTokens = "int64[1,T] x, int64[1,T] attention_mask";

std::string headOf(const std::string& inputs, const std::string& output,
                   const std::string& last = "Identity") {
  return "g (" + inputs + ") => (float[] " + output + ") { h = MatMul(x, w) " + output + " = " + last +
         "(h) }";
}

std::map<std::string, std::string> configOf(const std::string& architecture, const std::string& more = "") {
  return {{"config.json", R"({"architectures": [")" + architecture + "\"]" + more + "}"}};
}

TaskKind kindOf(const std::string& graph, const Tensors& outputs,
                const std::map<std::string, std::string>& files = {}, const Labels& labels = {}) {
  return Judged{.graph = graph, .samples = {{outputs, outputs}}, .labels = labels, .files = files}
      .quality()
      .task;
}

// A sample for each pair of single numbers.
std::vector<std::pair<Tensors, Tensors>> singles(const std::vector<float>& before,
                                                 const std::vector<float>& after) {
  std::vector<std::pair<Tensors, Tensors>> samples;
  samples.reserve(before.size());
  for (size_t i = 0; i < before.size(); ++i)
    samples.push_back({{floats({1, 1}, {before[i]})}, {floats({1, 1}, {after[i]})}});
  return samples;
}

}  // namespace

class TasksTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theConfigurationDecidesWhatAHeadIs() {
    using enum TaskKind;
    const auto kindOfHead = [](const Shape& shape, const std::string& architecture,
                               const std::string& more = "") {
      return kindOf(headOf(kTokens, "logits"), {randomTensor(shape)}, configOf(architecture, more));
    };
    const std::string sequences = "BertForSequenceClassification";
    QCOMPARE(kindOfHead({1, 6}, sequences), Classifier);
    QCOMPARE(kindOfHead({1, 6}, sequences, R"(, "problem_type": "multi_label_classification")"), MultiLabel);
    QCOMPARE(kindOfHead({1, 6}, sequences, R"(, "problem_type": "regression")"), Regression);
    QCOMPARE(kindOfHead({1, 1}, sequences), Reranker);
    QCOMPARE(kindOfHead({1, 7, 5}, "BertForTokenClassification"), TokenClassifier);
    QCOMPARE(kindOfHead({1, 7, 5}, "LlamaForCausalLM"), LanguageModel);
    QCOMPARE(kindOfHead({1, 1, 8, 8}, "DPTForDepthEstimation"), Other);
    // The configuration is the checkpoint's, and this file is only its encoder.
    QCOMPARE(kindOf(headOf(kTokens, "last_hidden_state"), {randomTensor({1, 7, 5})}, configOf(sequences)),
             Embedder);
  }

  void aGraphIsClaimedOnlyOnEvidence() {
    using enum TaskKind;
    QCOMPARE(kindOf(headOf(kPicture, "y"), {randomTensor({1, 20})}), Other);
    QCOMPARE(kindOf(headOf(kPicture, "y"), {randomTensor({1, 1000})}), Classifier);
    QCOMPARE(kindOf(headOf(kPicture, "y"), {randomTensor({1, 20}, 1, 6)}), Classifier);
    QCOMPARE(kindOf(headOf(kPicture, "landmarks"), {randomTensor({1, 20}, 1, 6)}), Other);
    QCOMPARE(kindOf(headOf(kPicture, "y"), {randomTensor({1, 20})}, {}, {3}), Classifier);
    QCOMPARE(kindOf(headOf(kPicture, "y"), {randomTensor({1, 2})}, {}, {Numbers{0.5, 7}}), Regression);
    QCOMPARE(kindOf(headOf(kPicture, "y"), {randomTensor({1, 3})}, {}, {Numbers{1, 0, 1}}), MultiLabel);
    const Tensor frames = picking({0, 0, 0, 3, 0, 0, 0, 0, 5}, 12);
    QCOMPARE(kindOf(headOf("float[1,48,12] x", "forecast"), {frames}), Other);
    QCOMPARE(kindOf(headOf("float[1,48,12] x", "y", "LogSoftmax"), {frames}), Recognizer);
    const std::string sigmoid = headOf(kPicture, "y", "Sigmoid");
    QCOMPARE(kindOf(sigmoid, {floats({1, 6}, {0.3F, 0.6F, 0.7F, 0.4F, 0.5F, 0.8F})}), Other);
    QCOMPARE(kindOf(sigmoid, {floats({1, 6}, {0.1F, 0, 0.9F, 0, 0.2F, 0})}), MultiLabel);
    QCOMPARE(kindOf(sigmoid, {floats({1, 1, 2, 2}, {0.3F, 0.4F, 0.5F, 0.7F})}), Other);
    QCOMPARE(kindOf(headOf(kPicture, "depth", "Sigmoid"), {floats({1, 1, 2, 2}, {0, 0.1F, 0, 0})}), Other);
    const std::string anchors =
        "g (float[1,3,8,8] x) => (float[1,2,4] y, float[1,2,2] z) { y = MatMul(x, w) z = Softmax(x) }";
    QCOMPARE(kindOf(anchors,
                    {floats({1, 2, 4}, {1, 1, -1, 0, 0, 1, 1, -1}), floats({1, 2, 2}, {1, 0, 0.5F, 0.5F})}),
             Other);
  }

  void eachTagIsADecisionAndRareOnesAreJudgedByF1() {
    // The float model has the tags 0 and 1, then 2. The other has 0, then 2, 3 and 4.
    Judged judged{.graph = headOf(kTokens, "logits"),
                  .samples = {{{floats({1, 5}, {2, 1, -1, -1, -1})}, {floats({1, 5}, {2, -1, -1, -1, -1})}},
                              {{floats({1, 5}, {-3, -3, 3, -1, -1})}, {floats({1, 5}, {-3, -3, 3, 1, 1})}}},
                  .files = {{"config.json", R"({"problem_type": "multi_label_classification"})"}}};
    QVERIFY(judged.quality().headline().metric == &kF1);
    QVERIFY(isNear(judged.figure(kF1).value, 2.0 * 2 / (3 + 4)));
    QCOMPARE(judged.figure(kAgreement).value, 70.0);
    QCOMPARE(judged.quality().outputs.at(0).top1Agreement, 0.7);
    // A logit of 1 against −1 has a divergence of tanh(½).
    QVERIFY(isNear(judged.figure(kDivergence).value, 3 * std::tanh(0.5) / 10));
    for (const Labels& labels :
         {Labels{Numbers{1, 1, 0, 0, 0}, Numbers{0, 0, 1, 1, 0}}, {ClassList{1, 0}, ClassList{2, 3}}}) {
      judged.labels = labels;
      QVERIFY(isNear(judged.figure(kF1).floatValue, 2.0 * 3 / (4 + 3)));
      QVERIFY(isNear(judged.figure(kF1).value, 2.0 * 3 / (4 + 4)));
      QCOMPARE(judged.figure(kAccuracy).value, 80.0);
    }
  }

  void anEntityCountsOnlyIfItIsWhole() {
    // As in seqeval: the labels have PER 1–2 and LOC 4. A token marked −100 and the padding are skipped.
    const Judged judged{
        .graph = headOf(kTokens, "logits"),
        .samples = {{{picking({0, 1, 2, 0, 4, 1, 1}, 5)}, {picking({0, 1, 0, 0, 3, 1, 1}, 5)}}},
        .labels = {Numbers{0, 1, 2, 0, 3, -100, 0}},
        .feeds = {{{"attention_mask", whole({1, 1, 1, 1, 1, 1, 0})}}},
        .files =
            configOf("BertForTokenClassification",
                     R"(, "id2label": {"0": "O", "1": "B-PER", "2": "I-PER", "3": "B-LOC", "4": "I-LOC"})")};
    QCOMPARE(judged.figure(kF1).floatValue, 1.0);
    QCOMPARE(judged.figure(kF1).value, 0.5);
    QCOMPARE(judged.figure(kAccuracy).value, 80.0);
  }

  void anAnswerIsTheBestSpanOfThePassage() {
    // The best start of all lies in the question, and the best ends behind the passage. The answers are 3–5
    // and 4–5.
    const Tensor ends = floats({1, 8}, {0, 0, 0, 0, 0, 4, 6, 9});
    Judged judged{
        .graph =
            "g (int64[1,T] x, int64[1,T] attention_mask) => (float[1,T] "
            "start_logits, float[1,T] end_logits) { start_logits = MatMul(x, w) end_logits = MatMul(x, w) }",
        .samples = {{{floats({1, 8}, {0, 9, 0, 4, 3, 0, 0, 0}), ends},
                     {floats({1, 8}, {0, 9, 0, 3, 4, 0, 0, 0}), ends}}},
        .feeds = {
            {{"attention_mask", whole({1, 1, 1, 1, 1, 1, 1, 0})}, {"x", whole({1, 7, 2, 8, 9, 7, 2, 0})}}}};
    QCOMPARE(judged.quality().task, TaskKind::AnswerSpan);
    QVERIFY(isNear(judged.figure(kF1).value, 2.0 * 2 / (3 + 2)));
    QCOMPARE(judged.figure(kAgreement).value, 0.0);
    judged.labels = {Numbers{4, 5}};
    QVERIFY(isNear(judged.figure(kF1).floatValue, 0.8) && judged.figure(kF1).value == 1);
    QCOMPARE(judged.figure(kAccuracy).value, 100.0);
  }

  void aRegressionIsJudgedByWhatVariesAroundItsMean() {
    Judged judged{.graph = headOf(kPicture, "y"),
                  .samples = singles({299, 301, 299, 301}, {299.5F, 301.5F, 298.5F, 301.5F}),
                  .judging = {.task = TaskKind::Regression}};
    QVERIFY(judged.quality().headline().metric == &kRmse);
    QCOMPARE(judged.figure(kRmse).value, 0.5);
    QVERIFY(isNear(judged.quality().sqnrDb(), 10 * std::log10(4)));
    QVERIFY(!judged.quality().outputs.at(0).top1Agreement);
    judged.labels = {299, 301, 299, 303};
    QCOMPARE(judged.figure(kRmse).floatValue, 1.0);
    QVERIFY(isNear(judged.figure(kRmse).value, std::sqrt(0.75)));
  }

  void anOffsetIsNoVariationWhereLengthsDiffer() {
    std::vector<Variation> samples;
    for (const size_t length : {10, 12, 100}) {
      std::vector<float> values(length, 1001);
      std::fill_n(values.begin(), length / 2, 999);
      samples.push_back(Variation::of(values, measureError(values, values)));
    }
    QVERIFY(std::abs(centredSignal(samples) / 122 - 1) < 0.1);
  }

  // The figures are those of scipy.stats.spearmanr.
  void aRerankerIsJudgedByItsOrder() {
    Judged judged{.graph = headOf(kTokens, "logits"),
                  .samples = singles({1, 2.5F, 2, 4.5F, 5, 8}, {1.2F, 2.5F, 2.5F, 5.2F, 5, 7}),
                  .files = configOf("BertForSequenceClassification")};
    const MetricValue kept = judged.quality().headline();
    QVERIFY(kept.metric == &kRankCorrelation && isNear(kept.value, 0.9276337) && kept.floatValue == 1);
    QVERIFY(isNear(kept.low, std::tanh(std::atanh(0.9276337) - 1.959964 * std::sqrt(1.06 / 3))));
    for (const double label : {1.5, 2.0, 2.0, 4.0, 5.5, 7.0}) judged.labels.emplace_back(Numbers{label});
    QVERIFY(isNear(judged.figure(kRankCorrelation).floatValue, 0.9856108));
    QVERIFY(isNear(judged.figure(kRankCorrelation).value, 0.9411765));
  }

  void bothTowersCountAndSoDoesTheMatch() {
    const Judged judged{
        .graph =
            "g (float[1,3,8,8] x) => (float[1,2] logits_per_image, float[2,2] text_embeds, float[1,2] "
            "image_embeds) { logits_per_image = MatMul(x, w) text_embeds = Relu(x) image_embeds = Relu(x) }",
        .samples = {{{floats({1, 2}, {1, 0}), floats({2, 2}, {1, 0, 0, 1}), floats({1, 2}, {1, 0})},
                     {floats({1, 2}, {0.6F, 0.8F}), floats({2, 2}, {1, 0, 0, 1}),
                      floats({1, 2}, {0.6F, 0.8F})}}},
        .labels = {0}};
    QCOMPARE(judged.quality().task, TaskKind::TwoTowers);
    QVERIFY(isNear(judged.figure(kCosine).value, (1 + 0.6) / 2));
    QVERIFY(judged.figure(kAccuracy).floatValue == 100 && judged.figure(kAccuracy).value == 0);
  }

  void thePoolingFileChoosesTheEmbedding() {
    const auto cosineOf = [](const std::string& settings) {
      return Judged{
          .graph = headOf(kTokens, "last_hidden_state"),
          .samples = {{{floats({1, 3, 2}, {1, 0, 0, 1, 9, 9})}, {floats({1, 3, 2}, {-1, 0, 0, 1, 0, 0})}}},
          .feeds = {{{"attention_mask", whole({1, 1, 0})}}},
          .files = {{"modules.json", R"([{"path": "pool", "type": "sentence_transformers.models.Pooling"}])"},
                    {"pool/config.json", settings}}}
          .figure(kCosine)
          .value;
    };
    QVERIFY(isNear(cosineOf(R"({"pooling_mode": "cls"})"), -1));
    QVERIFY(isNear(cosineOf(R"({"pooling_mode": "mean"})"), 0));
    QVERIFY(isNear(cosineOf(R"({"pooling_mode": "lasttoken"})"), 1));
    QVERIFY(isNear(cosineOf(R"({"pooling_mode": "max"})"), std::sqrt(0.5)));
    QVERIFY(isNear(cosineOf(R"({"pooling_mode": "weightedmean"})"), 3.0 / 5));
    QVERIFY(isNear(cosineOf(R"({"pooling_mode": ["cls", "mean"]})"), -1 / 1.5));
    QVERIFY(isNear(cosineOf(R"({"pooling_mode_cls_token": true, "pooling_mode_mean_sqrt_len_tokens": true})"),
                   -0.5));
    QVERIFY(messageOf<InputError>([&] { cosineOf(R"({"pooling_mode": "median"})"); }).contains("median"));
  }

  // The figures are those of jiwer.
  void wordsAreCountedInLowerCaseAndWithoutPunctuation() {
    const std::vector<Transcribed> samples{
        {{{1, 2}, "the cat sat on a mat"}, {{1}, "The cat, the mat!"}, "The cat sat on the mat."},
        {{{3, 4}, "its done émile"}, {{3, 4}, "it is done now Émile"}, "It's “done”, ÉMILE"}};
    const std::vector<MetricValue> figures = scoreTranscripts(samples);
    QVERIFY(figures.at(0).metric == &kWer && isNear(figures[0].floatValue, 11.11111) &&
            isNear(figures[0].value, 55.55556));
    QCOMPARE(figures.at(1).value, 0.25);
  }

  void aRecognizerWritesWithItsVocabulary() {
    const Judged judged{
        .graph = headOf("float[1,T] x", "logits"),
        .samples = {{{picking({1, 1, 0, 3, 2, 0, 2}, 4)}, {picking({1, 1, 0, 3, 2, 2, 2}, 4)}}},
        .labels = {"a bb"},
        .files = {{"config.json", R"({"architectures": ["Wav2Vec2ForCTC"], "pad_token_id": 0})"},
                  {"vocab.json", R"({"<pad>": 0, "A": 1, "B": 2, "|": 3})"}}};
    const MetricValue wer = judged.quality().headline();
    QVERIFY(wer.metric == &kWer && wer.floatValue == 0 && wer.value == 50);
    const std::vector<int64_t> all{0, 1, 2, 3};
    QCOMPARE(Vocabulary(NumberNames{{0, "<|en|>"}, {1, "ĠOl"}, {2, "Ã©"}, {3, "Ġ!"}}).textOf(all), "Olé !");
    QCOMPARE(Vocabulary(NumberNames{{0, "[CLS]"}, {1, "a"}, {2, "do"}, {3, "##g"}}).textOf(all), "a dog");
    QCOMPARE(Vocabulary(NumberNames{{0, "▁a"}, {1, "▁"}, {2, "<0xC3>"}, {3, "<0xA9>"}}).textOf(all), "a é");
  }

  void aSecondOutputIsLostBehindItsOffset() {
    Judged judged{
        "g (float[1,4] x) => (float[1,4] logits, float[1,2] y) { logits = MatMul(x, w) y = MatMul(x, w) }"};
    for (int i = 0; i < 20; ++i) {
      const Tensor scores = randomTensor({1, 4}, i);
      const auto swing = static_cast<float>(i % 2 * 2 - 1);
      judged.samples.push_back({{scores, floats({1, 2}, {100 * swing, 290 + swing})},
                                {scores, floats({1, 2}, {100 * swing, 290})}});
    }
    QVERIFY(judged.quality().sqnrDb() > 45 && isNear(judged.figure(kPartSqnr).value, 0));
    QVERIFY(judged.quality().ruined() && describeLoss(judged.quality()).find("\"y\"") != std::string::npos);
    judged.judging.outputs = {"logits"};
    QVERIFY(!judged.quality().ruined());
  }

  void whatVariesInALargeOutputIsFoundWithinADecibel() {
    const Tensor common = randomTensor({4096}, 1, 100);
    std::vector<Variation> samples;
    for (unsigned i = 0; i < 16; ++i) {
      Tensor values = randomTensor({4096}, 2 + i);
      std::ranges::transform(values.floats(), common.floats(), values.fill<float>().begin(), std::plus());
      samples.push_back(Variation::of(values.floats(), measureError(values.floats(), values.floats())));
    }
    QVERIFY(isNear(10 * std::log10(centredSignal(samples) / (15 * 4096)), 0, 1));
  }

  void labelsThatFitNoMetricAreNamed() {
    const Tensors scores{randomTensor({1, 4})};
    const Judged judged{
        .graph = headOf(kTokens, "logits"), .samples = {{scores, scores}}, .labels = {"a text"}};
    QVERIFY(judged.quality().warnings.at(0).message.starts_with("The labels were not used: they are texts"));
  }
};

QUANTSCOPE_SUITE(TasksTest)
#include "tasks_test.moc"
