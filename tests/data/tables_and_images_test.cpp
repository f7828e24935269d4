#include <QBuffer>
#include <QDir>
#include <QImageWriter>
#include <QScopeGuard>

#include "core/data/thumbnail.h"
#include "tests/data/sample_files.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;
using Labels = std::vector<int64_t>;

namespace {

void addTextRow(const char* name, const std::string& text, const char* expected = "") {
  QTest::newRow(name) << QByteArray::fromStdString(text) << expected;
}

void addTextColumns() {
  QTest::addColumn<QByteArray>("text");
  QTest::addColumn<QString>("expected");
}

// One colour on the left, and another on the right.
QImage halves(int width, int height, QRgb left, QRgb right) {
  QImage image(width, height, QImage::Format_ARGB32);
  for (int x = 0; x < width; ++x) {
    for (int y = 0; y < height; ++y) image.setPixel(x, y, 2 * x < width ? left : right);
  }
  return image;
}

std::string encoded(const QImage& image, const char* format = "png") {
  QBuffer buffer;
  QImageWriter(&buffer, format).write(image);
  return buffer.data().toStdString();
}

bool near(const Floats& actual, const Floats& expected, float tolerance = 1e-6f) {
  return std::ranges::equal(actual, expected, [&](float a, float b) { return std::abs(a - b) <= tolerance; });
}

}  // namespace

class TablesAndImagesTest : public QObject {
  Q_OBJECT

  Scratch scratch_;

 private Q_SLOTS:
  void readsATableAsSpreadsheetsSaveIt_data() {
    addTextColumns();
    addTextRow("plain", "0.5,-2\n1000,4");
    addTextRow("mark, headings and CRLF", "\xef\xbb\xbfwidth,height\r\n0.5,-2\r\n1e3,+4\r\n\r\n");
    addTextRow("decimal commas", "a;b\r0,5;-2\r1.000,0;4\r");
    addTextRow("quoted decimal commas", "\"a,\n\"\"x\"\"\",b\n\"0,5\",\"-2\"\n1000,4\n");
    addTextRow("tabs and typography", "0.5\t\u22122\n1\u202f000\t4\n");
    addTextRow("savetxt", "# a b\n5.0e-01 -2.0e+00\n  1.0e+03   4.0e+00\n");
    addTextRow("title and padding", "sep=,\nExport; March,,\n,,\na,b,\n 0.5 , -2,\n\"1,000.0\",4,\n,,\n");
    addTextRow("pandas", ",0,1\n0,0.5,-2\n1,1000,4\n");
    addTextRow("pandas with labels", "0,1,label\n0.5,-2,1\n1000,4,0\n");
    addTextRow("classes by name", "a,b,class\n0.5,-2,setosa\n1000,4,virginica\n");
    addTextRow("names and remarks", "id,a,b,remark\nfirst,0.5,-2,\nsecond,1000,4,checked\n");
    addTextRow("joined files", "a,b\n0.5,-2\na,b\n1000,4\n");
    const std::u16string_view wide = u"\ufeffa\tb\r\n0.5\t-2\r\n1000\t4\r\n";
    addTextRow("UTF-16", {reinterpret_cast<const char*>(wide.data()), 2 * wide.size()});
  }

  void readsATableAsSpreadsheetsSaveIt() {
    QFETCH(const QByteArray, text);
    const auto samples = open({put(scratch_ / "a.csv", text.toStdString())}, {input({-1, 2})});
    QCOMPARE(samples->count(), 2);
    QCOMPARE(valuesOf(*samples, 0), (Floats{0.5, -2}));
    QCOMPARE(valuesOf(*samples, 1), (Floats{1000, 4}));
  }

  void namesTheLineOfAnUnusableTable_data() {
    addTextColumns();
    addTextRow("word", "a,b\n1,2\n3,four\n", "Line 3, column 2 holds \"four\"");
    addTextRow("word in the first row", "one,2\n3,4\n", "Line 1, column 1");
    addTextRow("word under a heading", "a,b,c\n1,n/a,3\n4,5,6\n", "Line 2, column 2");
    addTextRow("gap", "1,2\n,4\n", "Line 2, column 1 is empty");
    addTextRow("short row", "1,2\n3,4\n5\n", "Line 3 has 1 value");
    addTextRow("spreadsheet error", "1,2\n3,4\n#N/A,4\n", "Line 3");
    addTextRow("NaN", "1,2\n3,NaN\n", "Line 2, column 2");
    addTextRow("two decimal marks", "1.234;2\n0,5;4\n", "thousands");
    addTextRow("comma or thousands", "\"1,234\",2\n", "thousands");
    addTextRow("open quote", "1,2\n3,\"4\n", "line 2");
    addTextRow("headings alone", "a,b\n", "no samples");
    addTextRow("too wide", "5,6,7,8\n", "?×2, but the file holds rows of 4 numbers");
    addTextRow("workbook", std::string("PK\3\4\0", 5), "not text");
  }

  void namesTheLineOfAnUnusableTable() {
    QFETCH(const QByteArray, text);
    QFETCH(const QString, expected);
    VERIFY_MENTIONS(refusalOf({put(scratch_ / "a.csv", text.toStdString())}, {input({-1, 2})}), expected);
  }

  void columnsGoToInputsByTheirHeadings() {
    const fs::path path = put(scratch_ / "a.csv", "Label,x0,x_flag,x1,x2,x3\n7,1,TRUE,2,3,4\n");
    const auto samples = open({path}, {input({1, 2, -1}), input({}, "x_flag", ElementType::Bool)});
    QCOMPARE(samples->read(0).at("x").shape(), (Shape{1, 2, 2}));
    QCOMPARE(valuesOf(*samples, 0), counting(4, 1));
    QCOMPARE(valuesOf(*samples, 0, "x_flag"), Floats{1});
    QCOMPARE(samples->labels, Labels{7});
  }

  void readsLabelsInEachForm_data() {
    addTextColumns();
    addTextRow("a line each", "2\r\n0\r\n1\r\n");
    addTextRow("one line", "2, 0, 1");
    addTextRow("savetxt", "2.0e+00\n0.0e+00\n1.0e+00\n");
    addTextRow("a headed column", "id,label,weight\n1,2,0.5\n2,0,0.5\n3,1,0.5\n");
    addTextRow("remarks", "label,remark\n2,sure\n0,\n1,unsure\n");
    addTextRow("by file name", "b.npy 0\nc.npy 1\nother.npy 5\na.npy 2\n");
    addTextRow("by stem", "file;class\nc;1\nb;0\na;2\n");
    addTextRow("array", npy("|u1", {3, 1}, std::vector<uint8_t>{2, 0, 1}));
    addTextRow("one-hot", npy("<f4", {3, 3}, Floats{0, 0, 1, 1, 0, 0, 0, 1, 0}));
    addTextRow("too few", "2\n0\n", "2 labels, and three holds 3 samples");
    addTextRow("thousands", "2\n\"1,000\"\n1\n", "thousands");
    addTextRow("gap", "file,label\na,\nb,0\nc,1\n", "Line 2, column 2 is empty");
    addTextRow("fraction", "2\n0.5\n1\n", "Line 2");
    addTextRow("names", "cat\ndog\ncat\n", "no class numbers");
    addTextRow("a file left out", "a.npy 2\nc.npy 1\n", "no row for b.npy");
    addTextRow("negative", npy("<f4", {3}, Floats{1, -1, 1}), "-1");
  }

  void readsLabelsInEachForm() {
    QFETCH(const QByteArray, text);
    QFETCH(const QString, expected);
    for (const char* name : {"three/a.npy", "three/b.npy", "three/c.npy"})
      put(scratch_ / name, countingNpy({2}));
    const DataSettings settings{scratch_ / "three", {}, put(scratch_ / "labels", text.toStdString())};
    if (expected.isEmpty()) {
      QCOMPARE(open(settings, {input({1, 2})})->labels, (Labels{2, 0, 1}));
    } else {
      VERIFY_MENTIONS(refusalOf(settings, {input({1, 2})}), expected);
    }
  }

  void labelsFindTheirFilesByNumberOrByWholePath() {
    std::string paths;
    int label = 0;
    for (const char* name : {"numbered/1.npy", "numbered/2.npy", "numbered/10.npy"})
      paths += put(scratch_ / name, countingNpy({2})).string() + "," + std::to_string(label++) + "\n";
    const auto labelsFrom = [&](const std::string& text) {
      return open({"numbered", {}, put(scratch_ / "labels.csv", text)}, {input({1, 2})})->labels;
    };
    const auto comeBack = qScopeGuard([before = QDir::currentPath()] { QDir::setCurrent(before); });
    fs::current_path(scratch_ / "");
    QCOMPARE(labelsFrom("id,label\n1,0\n10,2\n2,1\n"), (Labels{0, 1, 2}));
    QCOMPARE(labelsFrom(paths), (Labels{0, 1, 2}));
  }

  void subfoldersAreClasses() {
    const auto labelsOf = [](std::initializer_list<const char*> files) {
      const Scratch folder;
      for (const char* file : files) put(folder / file, encoded(halves(2, 2, 0, 0)));
      return open({folder / ""}, {input({1, 3, 2, 2})})->labels;
    };
    QCOMPARE(labelsOf({"dog/1.png", "cat/1.png", "dog/more/2.PNG"}), (Labels{0, 1, 1}));
    QCOMPARE(labelsOf({"10/a.png", "2/a.png"}), (Labels{2, 10}));
    QCOMPARE(labelsOf({"a.png", "dog/1.png", "cat/1.png"}), Labels{});
    QCOMPARE(labelsOf({"2024/a.png"}), Labels{});
  }

  void takesLayoutAndTypeFromTheModel() {
    const fs::path path =
        put(scratch_ / "a.png", encoded(halves(2, 1, qRgb(255, 0, 51), qRgba(0, 102, 0, 0))));
    const auto fed = [&](const Port& port, const ImageSettings& images = {}) {
      return valuesOf(*open({.samples = path, .images = images}, {port}), 0);
    };
    QVERIFY(near(fed(input({-1, 3, 1, 2})), {1, 0, 0, 0.4f, 0.2f, 0}));
    QVERIFY(near(fed(input({1, 1, 1, 2})), {0.299f + 0.114f * 0.2f, 0.587f * 0.4f}));
    QCOMPARE(fed(input({1, -1, 2, 3}, "x", ElementType::UInt8)), (Floats{255, 0, 51, 0, 102, 0}));
    QVERIFY(near(fed(input({1, 3, 1, 2}), {.mean = {0.2f, 0, 1}, .deviation = {0.5f}, .bgr = true}),
                 {0, -0.4f, 0, 0.8f, 0, -2}));
  }

  void resizesAndCrops() {
    const fs::path path =
        put(scratch_ / "a.png", encoded(halves(80, 40, qRgb(0, 0, 0), qRgb(255, 255, 255))));
    const auto sizeFor = [&](const Shape& shape, const ImageSettings& images = {}) {
      const DataSettings settings{.samples = path, .images = images};
      const Shape fed = open(settings, {input(shape)})->read(0).at("x").shape();
      const QSize size = firstImageAsFed(settings, {input(shape)}).size();
      return size == QSize(static_cast<int>(fed[3]), static_cast<int>(fed[2])) ? size : QSize();
    };
    QCOMPARE(sizeFor({1, 3, 8, 6}), QSize(6, 8));
    QCOMPARE(sizeFor({1, 3, 10, -1}), QSize(20, 10));
    QCOMPARE(sizeFor({1, 3, -1, -1}), QSize(80, 40));
    QCOMPARE(sizeFor({1, 3, -1, -1}, {.resize = ImageSize{20, 0}}), QSize(40, 20));
    QCOMPARE(sizeFor({1, 3, 224, 224}, imagePreset("ImageNet")), QSize(224, 224));
    QCOMPARE(
        valuesOf(*open({.samples = path, .images = {.crop = ImageSize{2, 0}}}, {input({1, 1, 2, 2})}), 0),
        (Floats{0, 1, 0, 1}));
    QVERIFY(firstImageAsFed({sampleFile("calibration.npz")}, {input({1, 1, 28, 28})}).isNull());
  }

  // This program has no QGuiApplication, just as the command line has none.
  void turnsAJpegUprightByItsExifTag() {
    std::string jpeg = encoded(halves(32, 16, qRgb(255, 255, 255), qRgb(0, 0, 0)), "jpeg");
    // Orientation 6: the stored left side is the top.
    jpeg.insert(
        2, QByteArray::fromHex("ffe10022457869660000 4d4d002a00000008 0001 011200030000000100060000 00000000")
               .toStdString());
    const auto samples = open({put(scratch_ / "a.jpg", jpeg)}, {input({1, 1, 2, 2})});
    QVERIFY(near(valuesOf(*samples, 0), {1, 1, 0, 0}, 0.05f));
  }

  void explainsImagesThatCannotBeFed() {
    const fs::path path = put(scratch_ / "photos/1.png", encoded(halves(4, 4, 0, 0)));
    const auto refusal = [&](const ImageSettings& images, const Shape& shape = {1, 3, 4, 4}) {
      return refusalOf({.samples = path.parent_path(), .images = images}, {input(shape)});
    };
    VERIFY_MENTIONS(refusal(imagePreset("imagenet")),
                    "4×4 (width first), and the settings make them 224×224");
    VERIFY_MENTIONS(refusal({.mean = {0.1f, 0.2f}}), "3 channels");
    VERIFY_MENTIONS(refusal({.mean = {127.5f}}), "by 255");
    VERIFY_MENTIONS(refusal({.deviation = {0}}), "cannot be 0");
    VERIFY_MENTIONS(refusal({}, {1, 8, 5, 5}), "no image");
    put(scratch_ / "photos/2.png", "<html>");
    VERIFY_MENTIONS(refusal({}), "2.png");
  }
};

QTEST_APPLESS_MAIN(TablesAndImagesTest)
#include "tables_and_images_test.moc"
