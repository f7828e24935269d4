#include <QScopeGuard>

#include "core/base/python.h"
#include "core/tensor/strings.h"
#include "tests/data/sample_files.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

namespace {

std::vector<Port> encoderInputs(int64_t length = -1) {
  return {input({-1, length}, "x", ElementType::Int64),
          input({-1, length}, "attention_mask", ElementType::Int64),
          input({-1, length}, "token_type_ids", ElementType::Int32)};
}

Strings stringsIn(const Samples& samples) {
  Strings strings;
  for (int64_t i = 0; i < samples.count(); ++i) strings.push_back(stringsOf(samples.read(i).at("x")).front());
  return strings;
}

}  // namespace

class TextTest : public QObject {
  Q_OBJECT

  Scratch folder_;

  std::shared_ptr<const Samples> openText(const DataSettings& settings,
                                          const std::vector<Port>& inputs = encoderInputs()) {
    return openBeside(folder_ / "", settings, inputs);
  }

 private Q_SLOTS:
  void initTestCase() {
    putTokenizer(folder_ / "");
    put(folder_ / "config.json",
        R"({"id2label": {"0": "NEGATIVE", "1": "POSITIVE"}, "max_position_embeddings": 16, "limit": -Infinity})");
  }

  void findsTheSentencesInEachForm_data() {
    addTextColumns();
    addTextRow("lines", "\xef\xbb\xbf\"é\", a film\r\n\r\n#bad film\r\n", "a.txt");
    addTextRow("tabs without quoting", "sentence\tlabel\n\"é\", a film\t1\n#bad film\t0\n", "a.tsv");
    addTextRow("tabs without headings", "\"é\", a film\t1\n#bad film\t0\n", "a.txt");
    addTextRow("pandas", ",Text,label\n0,\"\"\"é\"\", a film\",1\n1,#bad film,0\n", "a.csv");
    addTextRow("one column", "review\n\"é\", a film\n#bad film\n", "a.csv");
    addTextRow("unknown headings", "id;opinion\n1;\"é\", a film\n2;#bad film\n", "a.csv");
    addTextRow("a spreadsheet", "Reviews, March;\n;\nid;text\n1;\"é\", a film\n2;\n3;#bad film\nTotal;3\n",
               "a.csv");
    addTextRow("two rows of headings",
               "```\nReviews\tScores\ntext\tlabel\n\"é\", a film\t1\n#bad film\t0\n```\n", "a.tsv");
    addTextRow("JSON", "{\"id\": NaN, \"text\": \"\\\"\\u00e9\\\", a film\"}\n\n{\"text\": \"#bad film\"}",
               "a.jsonl");
    const std::u16string_view wide = u"\ufefftext\tid\r\n\"é\", a film\t1\r\n#bad film\t2\r\n";
    addTextRow("UTF-16", {reinterpret_cast<const char*>(wide.data()), 2 * wide.size()}, "a.txt");
  }

  void findsTheSentencesInEachForm() {
    QFETCH(const QByteArray, text);
    QFETCH(const QString, expected);
    const auto samples = open({put(folder_ / expected.toStdString(), text.toStdString())},
                              {input({-1}, "x", ElementType::String)});
    QCOMPARE(stringsIn(*samples), (Strings{"\"é\", a film", "#bad film"}));
  }

  void namesWhatIsUnclear_data() {
    addTextColumns();
    addTextRow("Windows-1252", "text\nfine\ncaf\xe9 noir\n", "Line 3 is not UTF-8");
    addTextRow("a bare comma", "text,label\na film,1\ngood, bad,0\n", "Line 3 has 3 cells");
    addTextRow("two texts", "title,story\na film,a good film\na film,a bad film\n", "--text-column");
    addTextRow("no rows", "text,label\n", "no samples");
  }

  void namesWhatIsUnclear() {
    QFETCH(const QByteArray, text);
    QFETCH(const QString, expected);
    VERIFY_MENTIONS(
        refusalOf({put(folder_ / "a.csv", text.toStdString())}, {input({-1}, "x", ElementType::String)}),
        expected);
  }

  void severalInputsTakeTheColumnsOfTheirNames() {
    const auto samples = open({put(folder_ / "a.csv", "age,x\n31,red\n4.5,blue\n")},
                              {input({-1, 1}, "x", ElementType::String), input({-1, 1}, "age")});
    QCOMPARE(stringsIn(*samples), (Strings{"red", "blue"}));
    QCOMPARE(valuesOf(*samples, 1, "age"), Floats{4.5});
  }

  void anEncoderGetsARowForEachSampleWithItsLabel() {
    const auto samples =
        openText({put(folder_ / "a.csv", "text,label\nA good film,positive\nbad novel,0\n")});
    QCOMPARE(valuesOf(*samples, 0), (Floats{2, 4, 5, 7, 3}));
    QCOMPARE(valuesOf(*samples, 1), (Floats{2, 6, 1, 3}));
    QCOMPARE(valuesOf(*samples, 1, "attention_mask"), Floats(4, 1));
    QCOMPARE(samples->labels, (Labels{1, 0}));
    QCOMPARE(samples->preprocessing, "at most 16 tokens; from tokenizer.json");
    QCOMPARE(samples->thumbnail(1).tokens, (Strings{"[CLS]", "bad", "[UNK]", "[SEP]"}));
    QCOMPARE(samples->nameOf(1), "sample 2 (line 3 of a.csv)");
    QVERIFY(samples->notes.empty());
    QVERIFY(std::ranges::count(samples->files, fs::canonical(folder_ / "tokenizer.json")) == 1);
  }

  void pairsArePaddedOrCutToAFixedLength() {
    const fs::path path = put(folder_ / "a.tsv", "p\tq\tlabel\ngood\tfilm\tmaybe\na a a a a\tbad\t0\n");
    const auto samples = openText({.samples = path, .textColumns = {"P", "q"}}, encoderInputs(6));
    QCOMPARE(valuesOf(*samples, 0), (Floats{2, 5, 3, 7, 3, 0}));
    QCOMPARE(valuesOf(*samples, 0, "attention_mask"), (Floats{1, 1, 1, 1, 1, 0}));
    QCOMPARE(valuesOf(*samples, 0, "token_type_ids"), (Floats{0, 0, 0, 1, 1, 0}));
    QCOMPARE(valuesOf(*samples, 1), (Floats{2, 4, 4, 3, 6, 3}));
    QVERIFY(hasNote(*samples, "1 of 2 texts were cut to 6") && hasNote(*samples, "\"maybe\" on line 2"));
    QVERIFY(samples->labels.empty());
  }

  void aLanguageModelGetsPassagesThatOpenAsItsTextsDo() {
    const std::vector inputs{input({-1, -1}, "x", ElementType::Int64),
                             input({-1, 2, -1, 4}, "past_key_values.0.key")};
    const fs::path path = put(folder_ / "book.txt", "a good\nfilm, a\n\nbad film");
    const auto samples = openText({.samples = path, .sequenceLength = 4}, inputs);
    QCOMPARE(samples->count(), 2);
    QCOMPARE(valuesOf(*samples, 0), (Floats{2, 4, 5, 7}));
    QCOMPARE(valuesOf(*samples, 1), (Floats{2, 9, 4, 6}));
    VERIFY_MENTIONS(messageOf<InputError>([&] { openText({.samples = path, .sequenceLength = 17}, inputs); }),
                    "at most 16 tokens");
  }

  void aLanguageModelReadsEveryTurnOfAnExchange() {
    const std::vector inputs{input({-1, -1}, "x", ElementType::Int64),
                             input({-1, 2, -1, 4}, "past_key_values.0.key")};
    for (const char* row : {R"({"completion": "good film", "prompt": "a"})",
                            R"({"messages": [{"content": "a"}, {"content": [{"text": "good film"}]}]})"}) {
      const auto samples = openText({.samples = put(folder_ / "a.jsonl", row), .sequenceLength = 4}, inputs);
      QCOMPARE(valuesOf(*samples, 0), (Floats{2, 4, 5, 7}));
    }
  }

  void theFoldersSettingsGiveTheSidesThePromptAndTheFirstToken() {
    const Scratch folder;
    putTokenizer(folder / "");
    const fs::path path = put(folder / "a.txt", "film\nbad bad bad bad a\n");
    put(folder / "tokenizer_config.json",
        R"({"padding_side": "left", "truncation_side": "left", "pad_token": "\u0023"})");
    put(folder / "config_sentence_transformers.json",
        R"({"default_prompt_name": "q", "prompts": {"q": "good "}})");
    const auto samples = openBeside(folder / "", {path}, encoderInputs(5));
    QCOMPARE(valuesOf(*samples, 0), (Floats{11, 2, 5, 7, 3}));
    QCOMPARE(valuesOf(*samples, 0, "attention_mask"), (Floats{0, 1, 1, 1, 1}));
    QCOMPARE(valuesOf(*samples, 1), (Floats{2, 6, 6, 4, 3}));
    put(folder / "tokenizer_config.json", R"({"tokenizer_class": "LlamaTokenizerFast", "add_bos_token": true,
        "bos_token": "\u0023", "eos_token": "[SEP]", "unk_token": "[UNK]"})");
    QCOMPARE(valuesOf(*openBeside(folder / "", {path}, encoderInputs()), 0), (Floats{11, 5, 7}));
  }

  void aReadmeIsNoSample() {
    put(folder_ / "set/README.txt", "a film\n");
    put(folder_ / "set/a.csv", "text,label\ngood,1\nbad,0\n");
    QCOMPARE(openText({folder_ / "set"})->labels, (Labels{1, 0}));
  }

  void anOlderVocabularyGoesThroughTransformers() {
    put(folder_ / "old/vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ngood\nfilm\n##s\n");
    put(folder_ / "old/tokenizer_config.json", R"({"tokenizer_class": "BertTokenizer"})");
    const fs::path path = put(folder_ / "a.csv", "premise,hypothesis\nGood,films\n");
    const auto samples = openBeside(folder_ / "old", {path}, encoderInputs(7));
    QCOMPARE(valuesOf(*samples, 0), (Floats{2, 5, 3, 6, 7, 3, 0}));
    QCOMPARE(valuesOf(*samples, 0, "token_type_ids"), (Floats{0, 0, 0, 1, 1, 1, 0}));
  }

  void rowsOfIdsNeedNoTokenizer() {
    const std::vector inputs{input({-1, -1}, "x", ElementType::Int64)};
    QCOMPARE(valuesOf(*open({put(folder_ / "ids.csv", "a,b,c\n2,5,3\n2,6,3\n")}, inputs), 1),
             (Floats{2, 6, 3}));
    VERIFY_MENTIONS(refusalOf({put(folder_ / "a.txt", "a good film\n")}, inputs), "no tokenizer.json");
  }

  void saysWhatToInstall() {
    const auto restore = qScopeGuard([] { choosePython({}); });
    const fs::path path = put(folder_ / "a.txt", "a film\n");
    const fs::path bare =
        put(folder_ / "bare", "#!/bin/sh\nexec '" + pythonInterpreter().string() + "' -S \"$@\"\n");
    fs::permissions(bare, fs::perms::owner_all);
    choosePython(bare);
    VERIFY_MENTIONS(messageOf<InputError>([&] { openText({path}); }), "-m pip install numpy tokenizers");
    choosePython(folder_ / "absent");
    VERIFY_MENTIONS(messageOf<InputError>([&] { openText({path}); }), "Install python3");
  }

  void pythonRunsOnceForTheSameTextAndStopsWhenAsked() {
    const Model model{.path = folder_ / "model.onnx", .inputs = encoderInputs()};
    const DataSettings settings{put(folder_ / "a.txt", "film film\n")};
    int reports = 0;
    std::stop_source stop;
    const auto watch = [&](const std::string& stage, int64_t, int64_t) {
      if (stage == "Tokenizing" && ++reports == 1) stop.request_stop();
    };
    QVERIFY_THROWS_EXCEPTION(Cancelled, openData(settings, model, Progress(stop.get_token(), watch)));
    const Fingerprint first = openData(settings, model, Progress({}, watch)).calibration->identity;
    const int before = reports;
    QCOMPARE(openData(settings, model, Progress({}, watch)).calibration->identity, first);
    QCOMPARE(reports, before);
    putTokenizer(folder_ / "");
    QVERIFY(openData(settings, model, Progress({}, watch)).calibration->identity != first);
    QVERIFY(reports > before);
  }
};

QUANTSCOPE_SUITE(TextTest)
#include "text_test.moc"
