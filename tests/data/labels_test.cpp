#include "core/data/labels.h"

#include <QImage>

#include "tests/data/sample_files.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

namespace {

constexpr const char* kCocoImages =
    R"("images": [{"id": 7, "file_name": "b.png", "width": 80, "height": 40}, {"id": 8, "file_name": "val/a.png"}])";

// Two pictures of 40×20 for val and one for train, and a detector whose classes are in another order.
class Detections {
 public:
  Detections() {
    for (const char* name : {"images/val/a.png", "images/val/b.png", "images/train/c.png"}) {
      QImage picture(40, 20, QImage::Format_RGB32);
      picture.fill(Qt::gray);
      picture.save(put(folder / name, "").c_str());
    }
    put(folder / "labels/val/b.txt", "0 0.5 0.5 0.5 0.25\n");
    describe("train: images/train\nval: images/val\nnames: [dog, tv]\n");
  }

  fs::path describe(const std::string& text) const { return put(folder / "data.yaml", text); }
  Data open() const { return openData({folder / "data.yaml"}, model); }
  Labels labelsFrom(const fs::path& path) const {
    return openData({folder / "images/val", {}, path}, model).evaluation->labels;
  }
  Labels coco(const std::string& annotation, const std::string& images = kCocoImages) const {
    return labelsFrom(put(folder / "coco.json", "{" + images +
                                                    R"(, "categories": [{"id": 18, "name": "Dog"}],)" +
                                                    "\n\"annotations\": [" + annotation + "]}"));
  }

  Scratch folder;
  Model model{.inputs = {input({1, 3, 8, 8})},
              .outputs = {input({1, 7, 100}, "y")},
              .metadata = {{"names", "{0: 'tvmonitor', 1: \"cat's\", 2: 'dog'}"}}};
  const Labels oneDog{LabelledBoxes(), LabelledBoxes{{{0.25F, 0.375F, 0.75F, 0.625F}, 2}}};
};

}  // namespace

class LabelsTest : public QObject {
  Q_OBJECT

  Labels read(const std::string& name, const std::string& text, const Shape& output,
              const char* kind = ".wav") {
    const std::vector<fs::path> files{folder_ / (std::string("a") + kind),
                                      folder_ / (std::string("b") + kind)};
    const Model model{.path = folder_ / "model.onnx", .outputs = {input(output, "y")}};
    return readLabels(put(folder_ / name, text), files, model).labels;
  }

  Scratch folder_;

 private Q_SLOTS:
  void aTableOfFileAndTextGivesTexts() {
    const Labels texts{"Yes, it is", "take 2 more"};
    QCOMPARE(read("l.tsv", "file\ttext\nb.wav\ttake 2 more\na.wav\tYes, it is\n", {-1, -1, 9}), texts);
    QCOMPARE(
        read("l.csv",
             "My clips\n\nSeconds,Transcription,Path\n1,\"Yes, it is\",clips/a.wav\n2,take 2 more,B.WAV\n",
             {-1, -1, 9}),
        texts);
    QCOMPARE(read("l.txt", "a Yes, it is\r\nb take 2 more\r\n", {-1, -1, 9}), texts);
    QCOMPARE(read("l.csv", "a|x|Yes, it is\nb|x|take 2 more\n", {-1, -1, 9}), texts);
    QCOMPARE(read("l.jsonl",
                  "{\"audio\": \"a.wav\", \"text\": \"Yes, it is\"}\n{\"audio\": \"b.wav\", \"text\": \"take "
                  "2 more\"}",
                  {-1, -1, 9}),
             texts);
    VERIFY_MENTIONS(messageOf<InputError>([&] { read("l.tsv", "file\ttext\na.wav\tone\n", {-1, -1, 9}); }),
                    "no row for b.wav");
  }

  void classesBesideNamesOrCaptionsStayClasses() {
    const Labels classes{int64_t{2}, int64_t{0}};
    QCOMPARE(read("l.txt", "a.jpg 2 great white shark\nb.jpg 0 old tench\n", {-1, 9}, ".jpg"), classes);
    QCOMPARE(read("l.csv", "file,label,name\na.jpg,2,white shark\nb.jpg,0,old tench\n", {-1, 9}, ".jpg"),
             classes);
    QCOMPARE(read("l.csv", "file,caption,category\na.jpg,a shark,2\nb.jpg,a tench,0\n", {-1, 9}, ".jpg"),
             classes);
    const Model model{.path = folder_ / "model.onnx", .outputs = {input({-1, 9}, "y")}};
    const std::vector<fs::path> archive{folder_ / "test.npz"};
    QCOMPARE(
        readLabels(put(folder_ / "l.csv", "id,split,label\n0,test,2\n1,test,0\n"), archive, model).labels,
        classes);
  }

  void aDataSetThatTrainsOnItsValIsOneSet() {
    const Detections set;
    QVERIFY(set.open().calibration != set.open().evaluation);
    set.describe("train: images/val\nval: images/val\nnames: [dog, tv]\n");
    const Data data = set.open();
    QVERIFY(data.calibration == data.evaluation);
  }

  void numbersAreTakenWhereTheModelGivesAsMany() {
    QCOMPARE(read("l.txt", "0.5\n-7\n", {-1, 1}), (Labels{Numbers{0.5}, Numbers{-7}}));
    QCOMPARE(read("l.txt", "31\n4\n58\n", {-1, 1}), (Labels{Numbers{31}, Numbers{4}, Numbers{58}}));
    const Labels pairs{Numbers{1.5, 2}, Numbers{3, 4}};
    QCOMPARE(read("l.csv", "file;x;y\nb.wav;3;4\na.wav;1,5;2\n", {-1, 2}), pairs);
    QCOMPARE(read("l.npy", npy("<f4", {2, 2}, Floats{1.5, 2, 3, 4}), {-1, 2}), pairs);
    VERIFY_MENTIONS(messageOf<InputError>([&] { read("l.npy", countingNpy({2, 3}), {-1, 2}); }),
                    "hold 3 numbers for a sample");
    VERIFY_MENTIONS(messageOf<InputError>([&] { read("l.txt", "1\n-1\n", {-1, 1}); }), "Line 2");
  }

  void severalClassesAreAListOrAColumnEach() {
    put(folder_ / "config.json", R"({"id2label": {"0": "sea lion", "1": "cat", "2": "dog"}})");
    const Labels lists{ClassList{2, 0}, ClassList{}};
    QCOMPARE(read("l.csv", "file,labels\na.wav,dog;sea lion\nb.wav,\n", {-1, 3}), lists);
    QCOMPARE(read("l.csv", "file,labels\na.wav,\"['dog', 'SEA\u00a0lion']\"\nb.wav,[]\n", {-1, 3}), lists);
    QCOMPARE(read("l.tsv", "file\tlabel\na.wav\t1,2\nb.wav\t0\n", {-1, 3}),
             (Labels{ClassList{1, 2}, ClassList{0}}));
    QCOMPARE(read("l.csv", "file,dog,cat,sea lion\na.wav,1,0,1\nb.wav,0,0,0\n", {-1, 3}),
             (Labels{Numbers{1, 0, 1}, Numbers{0, 0, 0}}));
    VERIFY_MENTIONS(
        messageOf<InputError>([&] { read("l.csv", "file,labels\na.wav,dog;cat\nb.wav,cat;cow\n", {-1, 3}); }),
        "Line 3");
    fs::remove(folder_ / "config.json");
  }

  void aDataSetCalibratesOnTrainAndEvaluatesOnVal() {
    const Detections set;
    for (const char* text :
         {"train: images/train\nval: images/val\nnames: [dog, tv]\n",
          "path: /on/another/machine\ntrain: ../images/train\nVal: [images\\val]\nnames:\n  0: dog\n",
          "train: images/train\nval: val.txt\nnc: 1\nnames: ['dog']\ndownload: touch ran\n"}) {
      put(set.folder / "val.txt", "./images/val/a.png\r\n./images/val/b.png\r\n");
      set.describe(text);
      const Data data = set.open();
      QVERIFY(data.calibration->count() == 1 && data.calibration->labelKind == LabelKind::Boxes);
      QCOMPARE(data.evaluation->labels, set.oneDog);
    }
  }

  void yoloRowsMayBePolygonsAndTheirClassesGoByName() {
    const Detections set;
    QCOMPARE(set.labelsFrom(set.folder / "labels/val"), set.oneDog);
    put(set.folder / "labels/val/b.txt", "\n1\t0,25 0,5 0,5 0,25 0,75 0,5\r\n");
    QCOMPARE(set.labelsFrom(set.folder / "labels").at(1),
             Label(LabelledBoxes{{{0.25F, 0.25F, 0.75F, 0.5F}, 0}}));
  }

  void damagedYoloLabelsAreRefusedWithTheirLine() {
    const Detections set;
    const auto refusal = [&] { return messageOf<InputError>([&] { set.open(); }); };
    for (const auto& [row, cause] :
         std::map<std::string, QString>{{"0 0.5 0.5 0.5", "Line 2 has 4 numbers"},
                                        {"0 20 10 8 8", "Line 2 holds 20"},
                                        {"2 0.5 0.5 0.5 0.5", "Line 2 has the class 2"},
                                        {"dog 0.5 0.5 0.5 0.5", "Line 2 holds \"dog\""}}) {
      put(set.folder / "labels/val/a.txt", "0 0.5 0.5 0.5 0.5\n" + row);
      QVERIFY2(refusal().contains(cause) && refusal().contains("a.txt"), qPrintable(refusal()));
    }
    fs::remove_all(set.folder / "labels");
    VERIFY_MENTIONS(refusal(), "No picture has a label file");
    for (const auto& [text, cause] :
         std::map<std::string, QString>{{"val: images/val\nnames: [a, b]", "none of its classes"},
                                        {"val: images/val\nnames: [dog\nnc: 1", "is not valid YAML"},
                                        {"names: [dog]\nval: absent", "Line 2 names"},
                                        {"train: images/train", "no \"val\""},
                                        {"just words", "no data set"}}) {
      set.describe(text);
      VERIFY_MENTIONS(refusal(), cause);
    }
  }

  void cocoBoxesAreSharesOfTheirPicture() {
    Detections set;
    const std::string dog = R"({"id": 3, "image_id": 7, "category_id": 18, "bbox": [20, 15, 40, 10]})";
    QCOMPARE(set.coco(dog), set.oneDog);
    const auto refusal = [&](const std::string& annotation, const std::string& images = kCocoImages) {
      return messageOf<InputError>([&] { set.coco(annotation, images); });
    };
    VERIFY_MENTIONS(refusal(R"({"id": 3, "image_id": 7, "category_id": 18, "bbox": [1, 2, 3]})"),
                    "Line 2: the annotation with the id 3");
    VERIFY_MENTIONS(refusal(R"({"image_id": 7, "category_id": 5, "bbox": [1, 2, 3, 4]})"), "no category");
    VERIFY_MENTIONS(refusal(R"({"image_id": 7, "category_id": 18, "bbox": [0.1, 0.1, 0.5, 0.5]})"),
                    "in pixels");
    VERIFY_MENTIONS(refusal("{\"id\": "), "Line 2 is not valid JSON");
    VERIFY_MENTIONS(refusal(dog, R"("images": [{"id": 7, "file_name": "b.png"}])"), "no row for a.png");
    VERIFY_MENTIONS(
        refusal(
            dog,
            R"("images": [{"id": 7, "file_name": "b", "width": 20, "height": 40}, {"id": 8, "file_name": "a"}])"),
        "b.png is 40×20");
    set.model.outputs = {input({1, 1000}, "logits")};
    VERIFY_MENTIONS(refusal(dog), "no output of the model can hold boxes");
  }
};

QUANTSCOPE_SUITE(LabelsTest)
#include "labels_test.moc"
