#include <cmath>
#include <random>

#include "core/score/limits.h"
#include "core/stats/softmax.h"
#include "tests/score/judged_outputs.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

constexpr const char* kClassifier = "g (float[1,4] x) => (float[1,4] logits) { logits = MatMul(x, w) }";

// The plain way, in double precision.
std::vector<double> logSoftmax(std::span<const float> logits) {
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit);
  std::vector<double> logs(logits.begin(), logits.end());
  for (double& value : logs) value -= std::log(sum);
  return logs;
}

double divergenceOf(std::span<const float> a, std::span<const float> b) {
  const std::vector<double> p = logSoftmax(a);
  const std::vector<double> q = logSoftmax(b);
  double sum = 0;
  for (size_t i = 0; i < p.size(); ++i) sum += std::exp(p[i]) * (p[i] - q[i]);
  return sum;
}

Tensor disturbed(const Tensor& tensor, float deviation, unsigned seed) {
  Tensor result = randomTensor(tensor.shape(), seed, deviation);
  std::ranges::transform(tensor.floats(), result.floats(), result.fill<float>().begin(), std::plus());
  return result;
}

// Ten candidates for YOLO's layout, of which these are the first. Each is a centre, a size and two scores.
Tensor candidates(const std::vector<std::array<float, 6>>& first) {
  std::vector<float> values(60);
  for (size_t i = 0; i < 10; ++i) {
    const auto candidate = i < first.size() ? first[i] : std::array<float, 6>{500, 500, 10, 10, 0.01F, 0.01F};
    for (size_t column = 0; column < 6; ++column) values[column * 10 + i] = candidate[column];
  }
  return floats({1, 6, 10}, values);
}

}  // namespace

class MetricsTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theSoftmaxKernelMatchesThePlainFormulaAtAnyLengthAndError() {
    for (const int64_t length : {2, 3, 15, 16, 17, 1000, 2500}) {
      for (const float deviation : {1e-4F, 0.1F, 3.0F}) {
        const Tensor logits = randomTensor({length}, length, 3);
        const Tensor other = disturbed(logits, deviation, 7);
        const SoftmaxComparison found = compareSoftmax(logits.floats(), other.floats());
        const double wanted = divergenceOf(logits.floats(), other.floats());
        QVERIFY(isNear(found.kullbackLeibler, wanted, 0.02 * wanted));
        QVERIFY(isNear(logits.floats()[0] - found.logSum, logSoftmax(logits.floats())[0]));
      }
    }
    QCOMPARE(compareSoftmax(std::vector{1.0F, -INFINITY}, std::vector{1.0F, -INFINITY}).kullbackLeibler, 0.0);
    QCOMPARE(compareSoftmax(std::vector{1.0F, 2.0F}, std::vector{1.0F, NAN}).kullbackLeibler, INFINITY);
  }

  void accuracyAgreementAndDivergence() {
    Judged judged{kClassifier};
    double right = 0;
    double floatRight = 0;
    double same = 0;
    double divergence = 0;
    for (unsigned i = 0; i < 100; ++i) {
      const Tensor before = randomTensor({1, 4}, i);
      const Tensor after = disturbed(before, 0.5, 1000 + i);
      const auto top = [](const Tensor& row) {
        return std::ranges::max_element(row.floats()) - row.floats().begin();
      };
      judged.labels.emplace_back(i % 5 == 0 ? 0 : top(before));
      judged.samples.push_back({{before}, {after}});
      right += Label(top(after)) == judged.labels.back();
      floatRight += Label(top(before)) == judged.labels.back();
      same += top(before) == top(after);
      divergence += divergenceOf(before.floats(), after.floats()) / 100;
    }
    QVERIFY(judged.quality().headline().metric == &kAccuracy);
    QVERIFY(isNear(judged.figure(kAccuracy).value, right) &&
            isNear(judged.figure(kAccuracy).floatValue, floatRight));
    QVERIFY(isNear(judged.figure(kAccuracyDrop).value, floatRight - right));
    QVERIFY(isNear(judged.figure(kAgreement).value, same));
    QVERIFY(isNear(judged.figure(kDivergence).value, divergence));
    QCOMPARE(std::ranges::count(judged.quality().samples, true, &Quality::Sample::flipped), 100 - same);
  }

  void aSingleSigmoidHasAnAccuracy() {
    const auto pair = [](float before, float after) {
      return std::pair(Tensors{floats({1, 1}, {before})}, Tensors{floats({1, 1}, {after})});
    };
    const Judged judged{"g (float[1,4] x) => (float[1,1] y) { h = MatMul(x, w) y = Sigmoid(h) }",
                        {pair(0.9F, 0.8F), pair(0.2F, 0.1F), pair(0.6F, 0.4F), pair(0.7F, 0.7F)},
                        {1, 0, 1, 0}};
    QCOMPARE(judged.figure(kAccuracy).floatValue, 75.0);
    QCOMPARE(judged.figure(kAccuracy).value, 50.0);
  }

  void perplexityIsOfEachNextTokenAndSkipsPadding() {
    const Tensor before = randomTensor({1, 5, 4}, 1);
    const Tensor after = disturbed(before, 0.5, 2);
    const std::vector<int64_t> tokens{2, 0, 3, 1, 0};
    const Judged judged{
        "g (int64[1,T] input_ids, int64[1,T] attention_mask) => (float[1,T,4] logits) { h = Gather(w, "
        "input_ids) logits = MatMul(h, w) }",
        {{{before}, {after}}},
        {},
        {{{"input_ids", whole(tokens)}, {"attention_mask", whole({1, 1, 1, 1, 0})}}},
        {.task = TaskKind::LanguageModel}};
    const auto perplexityOf = [&](const Tensor& logits) {
      double loss = 0;
      for (size_t i = 0; i < 3; ++i) loss -= logSoftmax(logits.floats().subspan(4 * i, 4))[tokens[i + 1]] / 3;
      return std::exp(loss);
    };
    QVERIFY(isNear(judged.figure(kPerplexity).floatValue, perplexityOf(before), 1e-4));
    QVERIFY(isNear(judged.figure(kPerplexity).value, perplexityOf(after), 1e-4));
    QVERIFY(isNear(judged.figure(kPerplexityRise).value,
                   100 * (perplexityOf(after) / perplexityOf(before) - 1), 1e-3));
  }

  void textIsPooledByItsMeanAndAnImageByItsFirstToken() {
    const std::pair outputs(Tensors{floats({1, 3, 2}, {1, 0, 1, 0, 9, 9})},
                            Tensors{floats({1, 3, 2}, {1, 1, 1, 0, -9, 9})});
    const Judged text{
        "g (int64[1,T] input_ids, int64[1,T] attention_mask) => (float[1,T,2] last_hidden_state) { "
        "last_hidden_state = Gather(w, input_ids) }",
        {outputs},
        {},
        {{{"attention_mask", whole({1, 1, 0})}}}};
    QVERIFY(isNear(text.figure(kCosine).value, 2 / std::sqrt(5)));
    const Judged image{
        "g (float[1,3,8,8] x) => (float[1,T,2] last_hidden_state) { last_hidden_state = Relu(x) }",
        {outputs}};
    QVERIFY(isNear(image.figure(kCosine).value, std::sqrt(0.5)));
  }

  void boxAgreementIsAveragePrecision() {
    // Of three objects, the first is found with a duplicate, then comes a false one, and then the second.
    const Tensor before =
        candidates({{50, 50, 20, 20, 0.9F, 0}, {100, 100, 20, 20, 0, 0.8F}, {200, 200, 20, 20, 0.7F, 0}});
    const Tensor after = candidates({{51, 50, 20, 20, 0.9F, 0},
                                     {50, 51, 20, 20, 0.85F, 0},
                                     {200, 200, 20, 20, 0, 0.8F},
                                     {102, 100, 20, 20, 0, 0.2F}});
    const Judged judged{"g (float[1,3,8,8] x) => (float[1,6,10] y) { y = Concat<axis = 1>(x, x) }",
                        {{{before}, {after}}}};
    QCOMPARE(judged.quality().task, TaskKind::Detector);
    // The first overlaps by 19/21, which passes nine of the ten levels, and the second by 9/11, which passes
    // seven.
    QVERIFY(isNear(judged.figure(kBoxAgreement).value, (0.9 + 0.7 * 2 / 3) / 3));
  }

  void boxesAreFoundBesideLogitsOrProbabilitiesAndAfterASelection() {
    const std::string apart =
        "g (float[1,3,8,8] x) => (float[1,3,3] scores, float[1,3,4] boxes) { scores = Relu(x) boxes = "
        "Relu(x) }";
    const Tensor centres =
        floats({1, 3, 4}, {0.5F, 0.5F, 0.2F, 0.2F, 0.8F, 0.8F, 0.1F, 0.1F, 0.3F, 0.3F, 0.1F, 0.1F});
    const auto agreement = [](const std::string& graph, const Tensors& before, const Tensors& after) {
      return Judged{graph, {{before, after}}}.figure(kBoxAgreement).value;
    };
    const Tensors detr{floats({1, 3, 3}, {5, -5, 0, -5, -5, 5, -5, -5, 5}), centres};
    QCOMPARE(agreement(apart, detr, detr), 1.0);
    QCOMPARE(agreement(apart, detr, {floats({1, 3, 3}, {-5, 5, 0, -5, -5, 5, -5, -5, 5}), centres}), 0.0);
    const Tensor corners = floats({1, 3, 4}, {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5});
    const Tensors ssd{floats({1, 3, 3}, {0.1F, 0.9F, 0, 1, 0, 0, 1, 0, 0}), corners};
    QCOMPARE(agreement(apart, ssd, {floats({1, 3, 3}, {1, 0, 0, 0.1F, 0.9F, 0, 1, 0, 0}), corners}), 0.0);
    const std::string selected = R"(g (float[1,3,8,8] x) => (float[N,4] boxes, float[N] scores) {
        kept = NonMaxSuppression(x, x)  boxes = GatherND(x, kept)  scores = GatherND(x, kept) })";
    QCOMPARE(agreement(selected, {floats({2, 4}, {0, 0, 1, 1, 2, 2, 3, 3}), floats({2}, {0.9F, 0.8F})},
                       {floats({1, 4}, {2, 2, 3, 3}), floats({1}, {0.8F})}),
             0.5);
  }

  void maskIouIsTheMeanOverTheClassesShown() {
    const Tensor before = floats({1, 2, 2, 2}, {1, 1, 0, 0, 0, 0, 1, 1});
    const Tensor after = floats({1, 2, 2, 2}, {1, 1, 1, 0, 0, 0, 0, 1});
    const Judged classes{"g (float[1,3,2,2] x) => (float[1,2,2,2] y) { y = Softmax<axis = 1>(x) }",
                         {{{before}, {after}}}};
    QVERIFY(isNear(classes.figure(kMaskIou).value, (2.0 / 3 + 1.0 / 2) / 2));
    const Judged single{
        "g (float[1,3,2,2] x) => (float[1,1,2,2] y) { y = Sigmoid(x) }",
        {{{floats({1, 1, 2, 2}, {0.9F, 0.8F, 0.1F, 0})}, {floats({1, 1, 2, 2}, {0.9F, 0.4F, 0.6F, 0})}}}};
    QVERIFY(isNear(single.figure(kMaskIou).value, 1.0 / 3));
  }

  void sequenceErrorCountsEditsOfTheDecodedText() {
    // 3 3 4 5 becomes 3 4 6: a repeat that lost its blank, and a substitution. The shift in time costs
    // nothing.
    const Judged judged{
        "g (float[1,3,8,8] x) => (float[1,T,12] y) { y = LogSoftmax(x) }",
        {{{picking({0, 3, 3, 0, 3, 4, 0, 5, 0, 0}, 12)}, {picking({3, 3, 3, 3, 0, 0, 4, 0, 6, 0}, 12)}}}};
    QCOMPARE(judged.quality().task, TaskKind::Recognizer);
    QCOMPARE(judged.figure(kSequenceError).value, 0.5);
  }

  void intervalsAreTheTextbooks() {
    std::vector<Share> hits(100, {1, 1});
    std::fill_n(hits.begin(), 10, Share{0, 1});
    const Mean wilson = meanOf(hits, Spread::Proportion);
    QVERIFY(isNear(wilson.low, 0.8256, 1e-4) && isNear(wilson.high, 0.9448, 1e-4));
    // The mean of 1 to 10 has a standard error of 0.9574, and t is 2.262 for nine degrees of freedom.
    std::vector<Share> values;
    for (int i = 1; i <= 10; ++i) values.push_back({static_cast<double>(i), 1});
    QVERIFY(isNear(meanOf(values, Spread::Normal).high, 5.5 + 2.262 * 0.9574, 2e-3));
    QVERIFY(meanOf(std::vector<Share>(100, {0, 1}), Spread::Difference).high > 0.02);
    QVERIFY(std::isnan(meanOf(std::span(values).first(1), Spread::Normal).low));
  }

  void anIntervalHoldsTheTrueMeanNineteenTimesInTwenty() {
    int held = 0;
    for (unsigned trial = 0; trial < 400; ++trial) {
      const Tensor draws = randomTensor({64}, trial);
      std::vector<Share> squares;
      for (const float draw : draws.floats()) squares.push_back({draw * draw, 1});
      const Mean mean = meanOf(squares, Spread::Positive);
      held += mean.low <= 1 && mean.high >= 1;
    }
    QVERIFY(held >= 364 && held <= 394);
  }

  // Each image has a rate of its own, which all its pixels share.
  void pixelsCountNoMoreThanTheirImagesShow() {
    QVERIFY(std::isnan(meanOf(std::vector<Share>{{900, 1000}}, Spread::Proportion).low));
    for (const size_t images : {2, 4, 8, 32}) {
      std::mt19937 generator(images);
      std::uniform_real_distribution rate(0.8, 1.0);
      int held = 0;
      for (int trial = 0; trial < 1000; ++trial) {
        std::vector<Share> shares(images);
        for (Share& share : shares) share = {std::round(1e4 * rate(generator)), 1e4};
        const Mean mean = meanOf(shares, Spread::Proportion);
        held += mean.low <= 0.9 && mean.high >= 0.9;
      }
      QVERIFY2(held >= 910 && held <= 980, std::to_string(held).c_str());
    }
  }

  void statesAreJudgedOnlyOnRequest() {
    Judged judged{
        "g (float[1,4] x, float[1,4] h0) => (float[1,4] y, float[1,4] hn) { y = Tanh(x) hn = Tanh(h0) }",
        {{{floats({1}, {1}), floats({1}, {1})}, {floats({1}, {0.99F}), floats({1}, {0.9F})}}}};
    QVERIFY(isNear(judged.quality().sqnrDb(), 40, 1e-3) && isNear(judged.quality().leastSqnrDb(), 20, 1e-3));
    judged.judging.outputs = {"h*"};
    QVERIFY(isNear(judged.quality().sqnrDb(), 20, 1e-3));
    judged.judging.outputs = {"absent"};
    QVERIFY(messageOf<InputError>([&] { judged.quality(); }).contains("y and hn"));
  }

  void theUserOverrulesTheTaskAndTheHeadline() {
    const Tensor scores = randomTensor({1, 4});
    Judged judged{kClassifier, {{{scores}, {disturbed(scores, 0.1F, 2)}}}};
    QVERIFY(judged.quality().headline().metric == &kAgreement);
    judged.judging = {.metric = "kl"};
    QVERIFY(judged.quality().headline().metric == &kDivergence);
    judged.judging = {.task = TaskKind::Embedder, .metric = "kl"};
    QVERIFY(judged.quality().headline().metric == &kCosine &&
            contains(judged.quality().warnings, Diagnostic::Kind::Task));
    judged.judging = {.task = TaskKind::Detector};
    QVERIFY(messageOf<InputError>([&] { judged.quality(); }).contains("boxes"));
  }

  void limitsAreReadAsPeopleTypeThem() {
    using enum Limit::Side;
    QCOMPARE(parseLimit(" Accuracy-Drop = 0.5 points", AtMost), (Limit{&kAccuracyDrop, AtMost, 0.5}));
    QCOMPARE(parseLimit("box_agreement=95%", AtLeast).value, 0.95);
    QCOMPARE(parseLimit("mb=500 kB", AtMost).value, 0.5);
    QCOMPARE(parseLimit("sqnr=30dB", AtLeast).value, 30.0);
    for (const auto& [text, cause] :
         std::vector<std::pair<const char*, const char*>>{{"agreement=0.99", "in percent"},
                                                          {"cosine=99", "between"},
                                                          {"kl=1", "at most"},
                                                          {"cosine=0,9", "with a point"},
                                                          {"f2=1", "not a metric"},
                                                          {"cosine", "NAME=VALUE"}}) {
      const char* const written = text;
      QVERIFY2(messageOf<InputError>([&] { parseLimit(written, AtLeast); }).contains(cause), text);
    }
  }

  void aLimitInsideTheIntervalIsUnsettledAndAnUnmeasuredOneIsMissed() {
    const std::vector<MetricValue> figures{{&kAgreement, 97, 100, 92, 99}};
    const auto findings = [&](const char* text) {
      return applyLimits(std::vector{parseLimit(text, Limit::Side::AtLeast)}, figures, "100 samples");
    };
    QVERIFY(findings("agreement=90").misses.empty() && findings("agreement=90").doubts.empty());
    QVERIFY(findings("agreement=95").misses.empty() && !findings("agreement=95").doubts.empty());
    QVERIFY(!findings("agreement=99.5").misses.empty() && findings("agreement=99.5").doubts.empty());
    QVERIFY(!findings("cosine=0").misses.empty());
  }
};

QUANTSCOPE_SUITE(MetricsTest)

#include "metrics_test.moc"
