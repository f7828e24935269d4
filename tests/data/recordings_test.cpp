#include <sndfile.h>

#include "tests/data/sample_files.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

class RecordingsTest : public QObject {
  Q_OBJECT

  Scratch scratch_;

 private Q_SLOTS:
  void averagesTheChannelsAndResamples() {
    Floats stereo;
    for (const float value : tone(440, 44100, 4410))
      stereo.insert(stereo.end(), {1.5f * value, 0.5f * value});
    const fs::path path = put(scratch_ / "a.WAV", wav(stereo, 44100, 2));
    const auto samples =
        open({.samples = path, .sampleRate = 8000},
             {input({-1, -1}), input({}, "sr", ElementType::Int64), input({-1}, "length", ElementType::Int64),
              input({-1, -1}, "attention_mask", ElementType::Int64)});
    const Floats fed = valuesOf(*samples, 0);
    const Floats wanted = tone(440, 8000, 800);
    QCOMPARE(fed.size(), 800);
    QVERIFY(near({fed.begin() + 100, fed.end() - 100}, {wanted.begin() + 100, wanted.end() - 100}, 1e-3f));
    QCOMPARE(valuesOf(*samples, 0, "sr"), Floats{8000});
    QCOMPARE(valuesOf(*samples, 0, "length"), Floats{800});
    QCOMPARE(valuesOf(*samples, 0, "attention_mask"), Floats(800, 1));
    QCOMPARE(samples->thumbnail(0).waveform, fed);
  }

  void readsEachFormat() {
    const Floats values = tone(440, 16000, 8000);
    for (const auto& [name, format] : {std::pair("a.flac", SF_FORMAT_FLAC | SF_FORMAT_PCM_16),
                                       {"a.ogg", SF_FORMAT_OGG | SF_FORMAT_VORBIS},
                                       {"a.mp3", SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III}}) {
      SF_INFO info{.samplerate = 16000, .channels = 1, .format = format};
      SNDFILE* file = sf_open((scratch_ / name).c_str(), SFM_WRITE, &info);
      sf_write_float(file, values.data(), std::ssize(values));
      sf_close(file);
      const Floats fed = valuesOf(*open({scratch_ / name}, {input({1, 1, 4000})}), 0);
      QVERIFY2(near({fed.begin() + 2000, fed.end()}, {values.begin() + 2000, values.begin() + 4000}, 0.05f),
               name);
    }
  }

  void aFixedLengthGetsEveryWholeFrame() {
    put(scratch_ / "clips/1.wav", wav({0.5, 0.25}, 16000));
    put(scratch_ / "clips/2.wav", wav({0.5, 0.25, -0.5, -0.25, 0.125, 0.75, 0.5}, 16000));
    const auto samples = open(
        {.samples = scratch_ / "clips", .labels = put(scratch_ / "labels.txt", "1\n0\n")}, {input({1, 3})});
    QCOMPARE(samples->count(), 3);
    QCOMPARE(valuesOf(*samples, 0), (Floats{0.5, 0.25, 0}));
    QCOMPARE(valuesOf(*samples, 2), (Floats{-0.25, 0.125, 0.75}));
    QCOMPARE(samples->nameOf(2), "sample 3 (index 1 of clips/2.wav)");
    QCOMPARE(samples->labels, (Labels{1, 0, 0}));
    QVERIFY(hasNote(*samples, "16000 Hz"));
    VERIFY_MENTIONS(refusalOf({scratch_ / "clips"}, {input({1, 80, 3000})}), "preprocessor_config.json");
    put(scratch_ / "clips/3.wav", "RIFF and no more");
    VERIFY_MENTIONS(refusalOf({scratch_ / "clips"}, {input({1, -1})}), "3.wav");
  }

  void goesThroughTheFoldersFeatureExtractor() {
    put(scratch_ / "model/processor_config.json", R"({"feature_extractor":
        {"feature_extractor_type": "Wav2Vec2FeatureExtractor", "sampling_rate": 8000, "do_normalize": true}})");
    const auto samples =
        openBeside(scratch_ / "model", {put(scratch_ / "a.wav", wav({0.5, 0.25, 0.5, 0.25}, 8000))},
                   {input({-1, -1}), input({-1, -1}, "attention_mask", ElementType::Int64)});
    QVERIFY(near(valuesOf(*samples, 0), {1, -1, 1, -1}, 1e-4f));
    QCOMPARE(valuesOf(*samples, 0, "attention_mask"), Floats(4, 1));
    QVERIFY(samples->notes.empty());
    QCOMPARE(samples->preprocessing,
             "mono at 8000 Hz, at most 240000 values, through Wav2Vec2FeatureExtractor; from "
             "processor_config.json");
  }
};

QUANTSCOPE_SUITE(RecordingsTest)
#include "recordings_test.moc"
