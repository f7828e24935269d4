#include <QDir>
#include <QScopeGuard>

#include "tests/data/sample_files.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

class TablesTest : public QObject {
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
    addTextRow("a row of units", "a,b,label\ncm,kg,-\n0.5,-2,1\n1000,4,0\n");
    addTextRow("joined files", "a,b\n0.5,-2\na,b\n1000,4\n");
    addTextRow("total", "name,a,b\nfirst,0.5,-2\nsecond,1000,4\nTOTAL:,1000.5,2\n");
    addTextRow("total under an index", ",a,b\n0,0.5,-2\n1,1000,4\nTotal,1000.5,2\n");
    addTextRow("Windows-1252 headings",
               "Gr\xf6\xdf"
               "e;H\xf6he\n0,5;-2\n1000;4\n");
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
    addTextRow("pandas' index", ",file,label\n0,c.npy,1\n1,b.npy,0\n2,a.npy,2\n");
    addTextRow("an id first", "id,file,label\n7,c.npy,1\n8,b.npy,0\n9,a.npy,2\n");
    addTextRow("the label first", "label,file\n1,c.npy\n0,b.npy\n2,a.npy\n");
    addTextRow("the label first, unheaded", "1 c.npy\n0 b.npy\n2 a.npy\n");
    addTextRow("title and total",
               "Export 2024,,\n\nFile,Note,Target\nc.npy,,1\nb.npy,x,0\na.npy,,2\nTotal,,3\n");
    addTextRow("paths of Windows",
               "D:\\val\\three\\C.NPY,1\nD:\\val\\three\\b.npy,0\nD:\\val\\three\\a.npy,2\n");
    addTextRow("other files", "id,file,label\n0,x.npy,1\n1,y.npy,0\n2,z.npy,2\n", "no row for a.npy");
    addTextRow("Windows-1252", "b.npy,0\n\xe0.npy,2\nc.npy,1\n", "Line 2 is not UTF-8");
    addTextRow("two labels", "a.npy 2\nb.npy 0\nc.npy 1\nb.npy 1\n", "Line 4 gives b.npy a second label");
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

  void aRowNamesOneFileOnly() {
    for (const char* name : {"pets/cat/my 1.npy", "pets/dog/my 1.npy"})
      put(scratch_ / name, countingNpy({2}));
    const auto settingsFor = [&](const char* text) {
      return DataSettings{scratch_ / "pets", {}, put(scratch_ / "l.txt", text)};
    };
    QCOMPARE(open(settingsFor("dog/my 1.npy 5\ncat/my 1.npy 7\n"), {input({1, 2})})->labels, (Labels{7, 5}));
    VERIFY_MENTIONS(refusalOf(settingsFor("my 1.npy 5\n"), {input({1, 2})}), "may mean");
  }

  void labelsMayBeTheModelsNamesForItsClasses() {
    put(scratch_ / "named/config.json", R"({"id2label": {"0": "Dog", "1": "cat"}})");
    const DataSettings settings{
        put(scratch_ / "a.npy", countingNpy({3, 2})), {}, put(scratch_ / "l.txt", "cat\ndog\nCAT\n")};
    QCOMPARE(openBeside(scratch_ / "named", settings, {input({1, 2})})->labels, (Labels{1, 0, 1}));
    const std::u32string_view words = U"catdogcat";
    const DataSettings array{
        settings.samples,
        {},
        put(scratch_ / "l.npy", npy("<U3", {3}, std::vector(words.begin(), words.end())))};
    QCOMPARE(openBeside(scratch_ / "named", array, {input({1, 2})})->labels, (Labels{1, 0, 1}));
    for (const char* name : {"sorted/cat/1.npy", "sorted/dog/1.npy"}) put(scratch_ / name, countingNpy({2}));
    QCOMPARE(openBeside(scratch_ / "named", {scratch_ / "sorted"}, {input({1, 2})})->labels, (Labels{1, 0}));
  }

  void subfoldersAreClassesOnlyWhereTheyCanMeanNothingElse() {
    const auto labelsOf = [](std::initializer_list<const char*> folders, const std::string& names) {
      const Scratch root;
      if (!names.empty()) put(root / "config.json", R"({"id2label": {)" + names + "}}");
      for (const char* name : folders) put(root / "samples" / name / "a.npy", countingNpy({2}));
      const Model model{.path = root / "model.onnx", .inputs = {input({1, 2})}, .outputs = {input({1, 3})}};
      return openData({root / "samples"}, model).evaluation->labels;
    };
    QCOMPARE(labelsOf({"a", "b", "c"}, ""), (Labels{0, 1, 2}));
    QCOMPARE(labelsOf({"a", "c"}, ""), Labels{});
    QCOMPARE(labelsOf({"0", "2"}, ""), (Labels{0, 2}));
    QCOMPARE(labelsOf({"1", "2", "10"}, R"("0": "1", "1": "10", "2": "2")"), (Labels{0, 2, 1}));
    const std::string animals = R"("0": "sea lion", "1": "tench, Tinca tinca", "2": "ant")";
    QCOMPARE(labelsOf({"ant", "sea_lion", "tench"}, animals), (Labels{2, 0, 1}));
    QCOMPARE(labelsOf({"ant", "seal", "tench"}, animals), Labels{});
  }

  void measuredLabelsCostNoSamples() {
    const auto samples = open({put(scratch_ / "a.csv", "a,b,label\n1,2,0.5\n3,4,-7\n")}, {input({-1, 2})});
    QCOMPARE(valuesOf(*samples, 1), (Floats{3, 4}));
    QVERIFY(samples->labels.empty() && hasNote(*samples, "0.5, which is no class"));
  }

  void labelsBeyondTheClassesGiveNoAccuracy() {
    const DataSettings settings{
        put(scratch_ / "a.npy", countingNpy({3, 2})), {}, put(scratch_ / "l.txt", "1\n2\n3\n")};
    const auto openFor = [&](const std::vector<Port>& outputs) {
      return openData(settings, Model{.inputs = {input({-1, 2})}, .outputs = outputs}).evaluation;
    };
    VERIFY_MENTIONS(messageOf<InputError>([&] { openFor({input({-1, 3}, "scores")}); }),
                    "Line 3: the labels run from 1 to 3");
    const auto samples = openFor({input({-1, 3}, "y")});
    QVERIFY(samples->labels.empty() && hasNote(*samples, "from 1 to 3") &&
            hasNote(*samples, "Count them from 0"));
    QCOMPARE(openFor({input({-1, 4}, "scores")})->labels, (Labels{1, 2, 3}));
    QCOMPARE(openFor({input({-1, 3}, "scores"), input({-1}, "label", ElementType::Int64)})->labels,
             (Labels{1, 2, 3}));
  }

  void aLimitSpreadsOverAllRowsAndKeepsTheirLabelsAndLines() {
    std::string table = "a,label\n";
    for (int row = 0; row < 10; ++row) table += std::to_string(row) + "," + std::to_string(row + 100) + "\n";
    const fs::path path = put(scratch_ / "ten.csv", table);
    const auto samples = open({.samples = path, .maxSamples = 4}, {input({-1, 1})});
    QCOMPARE(samples->labels, (Labels{100, 102, 105, 107}));
    QCOMPARE(valuesOf(*samples, 3), Floats{7});
    QCOMPARE(samples->nameOf(3), "sample 4 (line 9 of ten.csv)");
    QVERIFY(samples->identity != open({path}, {input({-1, 1})})->identity);
  }
};

QUANTSCOPE_SUITE(TablesTest)
#include "tables_test.moc"
