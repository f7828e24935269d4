#include "tests/score/judged_outputs.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

constexpr const char* kPacked = "g (float[1,3,8,8] x) => (float[] y) { y = Concat<axis = 1>(x, x) }";

// Twelve pictures of 128×64 in letterboxes of 64×64. Each has four objects, some of them crowds, and each
// model finds every one twice: a little off, at a random score, and at times as another class.
class Scenes {
 public:
  Judged judged{
      .graph =
          R"(g (float[1,3,64,64] x) => (float[N,6] y) { kept = NonMaxSuppression(x, x)  y = GatherND(x, kept) })",
      .frame = PictureFrame{{128, 64}, {64, 64}, 0.5, 0.5, 0, 16}};

  Scenes() {
    for (int picture = 0; picture < 12; ++picture) {
      LabelledBoxes truths;
      std::array<std::vector<float>, 2> rows;
      for (int object = 0; object < 4; ++object) {
        std::array<float, 4> box{10 + draw(60), 8 + draw(20), 10 + draw(30), 10 + draw(16)};
        box = {box[0], box[1], box[0] + box[2], box[1] + box[3]};
        const auto label = static_cast<int64_t>(draw(3));
        truths.push_back(
            {{box[0] / 128, box[1] / 64, box[2] / 128, box[3] / 64}, label, object == 3 && picture % 3 == 0});
        for (int found = 0; found < 4; ++found)
          find(box, label, found < 2 ? 0.137F : 0.371F, rows.at(found / 2));
      }
      judged.labels.emplace_back(truths);
      judged.samples.push_back({{floats({8, 6}, rows[0])}, {floats({8, 6}, rows[1])}});
    }
  }

 private:
  float draw(uint32_t count) {
    state_ = (state_ * 1103515245 + 12345) & INT32_MAX;
    return static_cast<float>((state_ >> 16) % count);
  }

  void find(const std::array<float, 4>& box, int64_t label, float step, std::vector<float>& rows) {
    for (size_t i = 0; i < 4; ++i)
      rows.push_back((box.at(i) + step * (draw(21) - 10)) / 2 + (i % 2 == 1 ? 16 : 0));
    rows.push_back((100 + draw(30000)) / 30100);
    rows.push_back(static_cast<float>((label + (draw(5) == 0)) % 3));
  }

  uint32_t state_ = 1;
};

// As 1 × values × 12: the first candidate, and others that are no object.
Tensor packed(const std::vector<float>& first) {
  std::vector<float> values;
  for (size_t i = 0; i < first.size(); ++i) {
    values.push_back(first[i]);
    values.insert(values.end(), 11, i == 4 ? 0 : first[i]);
  }
  return floats({1, std::ssize(first), 12}, values);
}

}  // namespace

class DetectionTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  // The figures are those of pycocotools on the same scenes, and of a jackknife over its figures.
  void meanAveragePrecisionIsCocos() {
    const Judged judged = Scenes().judged;
    const MetricValue map = judged.quality().headline();
    QVERIFY(map.metric == &kMap && isNear(map.floatValue, 0.4712405) && isNear(map.value, 0.2434807));
    QVERIFY(isNear(map.high - map.value, 0.043536, 1e-4));
    QVERIFY(isNear(judged.figure(kMap50).floatValue, 0.6633443) &&
            isNear(judged.figure(kMap50).value, 0.6963888));
  }

  void boxesAsSharesGoBackThroughACrop() {
    // The picture of 200×100 lost 50 on each side. The last class is no object, as the names tell.
    const Tensors outputs{floats({1, 1, 3}, {0, 9, 0}), floats({1, 1, 4}, {0.5F, 0.5F, 0.4F, 0.2F})};
    const Judged judged{.graph =
                            "g (float[1,3,8,8] x) => (float[] logits, float[] pred_boxes) { logits = Relu(x) "
                            "pred_boxes = Relu(x) }",
                        .samples = {{outputs, outputs}},
                        .labels = {LabelledBoxes{{{0.4F, 0.4F, 0.6F, 0.6F}, 1}}},
                        .files = {{"config.json", R"({"id2label": {"0": "cat", "1": "dog"}})"}},
                        .frame = PictureFrame{{200, 100}, {100, 100}, 1, 1, -50, 0}};
    QVERIFY(isNear(judged.figure(kMap).value, 1));
  }

  void keypointsBesideBoxesAreGuardedAndTheirScoresApart() {
    // A box, its score, and a keypoint with a confidence that is lost.
    const Judged judged{
        kPacked,
        {{{packed({50, 50, 20, 20, 0.9F, 300, 200, 0.5F})}, {packed({50, 50, 20, 20, 0.9F, 300, 200, 0})}}}};
    QCOMPARE(judged.figure(kBoxAgreement).value, 1.0);
    QCOMPARE(judged.figure(kPartSqnr).value, 0.0);
    QVERIFY(!findValue(Judged{kPacked, {{{packed({50, 50, 20, 20, 0.9F})}, {packed({50, 50, 20, 20, 0.8F})}}}}
                           .quality()
                           .figures,
                       kPartSqnr));
  }

  void scoresAreAPartBesideCoordinatesOfTheSameRange() {
    const Judged judged{
        kPacked, {{{packed({0.5F, 0.5F, 0.2F, 0.2F, 0.5F})}, {packed({0.5F, 0.5F, 0.2F, 0.2F, 0.45F})}}}};
    QVERIFY(isNear(judged.quality().sqnrDb(), 20, 1e-3));
  }

  void scoresAreAPartAlongAnyAxisAndInAFlatOutput() {
    std::vector<float> before;
    std::vector<float> after;
    for (int i = 0; i < 3000; ++i) {
      before.insert(before.end(), {300, 0.5F});
      after.insert(after.end(), {300, 0.45F});
    }
    const std::string scaled = "g (float[1,4] x) => (float[] y) { s = Sigmoid(x) y = Mul(s, b) }";
    const std::string joined = "g (float[1,4] x) => (float[] y) { j = Concat<axis = 0>(x, x) y = Div(j, b) }";
    for (const std::string& graph : {scaled, joined}) {
      const auto decibels = [&](const auto& arrange) {
        return Judged{graph, {{{arrange(floats({3000, 2}, before))}, {arrange(floats({3000, 2}, after))}}}}
            .quality()
            .sqnrDb();
      };
      QVERIFY(isNear(decibels([](const Tensor& rows) { return transpose(rows, {1, 0}); }), 20, 1e-2));
      QVERIFY(isNear(decibels([](const Tensor& rows) { return rows.reshaped({1, 6000}); }), 20, 1e-2));
    }
  }
};

QUANTSCOPE_SUITE(DetectionTest)
#include "detection_test.moc"
