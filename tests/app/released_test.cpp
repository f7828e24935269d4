#include <QProcess>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/parse.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;

// Each folder of released/ holds the plans that a release saved, and what its program printed for them.

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

std::string run(const std::string& command, const Scratch& folder) {
  QProcess process;
  process.setWorkingDirectory((folder / "").c_str());
  process.start(QCoreApplication::applicationDirPath() + "/quantscope",
                QString::fromStdString(command).split(' '));
  if (!process.waitForFinished(-1) || process.exitCode() != 0)
    throw Error(command + ": " + process.readAllStandardError().toStdString());
  return process.readAllStandardOutput().toStdString();
}

void collectFields(const Json& value, const std::string& path, std::set<std::string>& fields) {
  if (!value.is_structured()) return;
  for (const auto& [key, each] : value.items()) {
    const std::string inner = value.is_array() ? path + "[]" : path + "." + key;
    fields.insert(inner);
    collectFields(each, inner, fields);
  }
}

}  // namespace

class ReleasedTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void allThatAReleaseOfferedIsStillThere() {
    int releases = 0;
    for (const auto& release : fs::directory_iterator(sampleFile("../../tests/app/released"))) {
      ++releases;
      const Scratch folder;
      fs::copy(release, folder / "");
      fs::copy_file(sampleFile("fashion_mnist.onnx"), folder / "model.onnx");
      const Json offered = Json::parse(readFile(folder / "offered.json"));
      for (const auto& [subcommand, flags] : offered["flags"].items()) {
        const std::string help = run(subcommand + " --help", folder);
        for (const std::string_view flag : split(flags.get_ref<const std::string&>(), " "))
          QVERIFY2(help.find(flag) != std::string::npos, std::string(flag).c_str());
      }
      for (const Json& call : offered["calls"]) {
        std::set<std::string> fields;
        collectFields(Json::parse(run(call["command"].get<std::string>() + " --json", folder)), "", fields);
        for (const std::string_view field : split(call["fields"].get_ref<const std::string&>(), " ")) {
          // Advice comes and goes with the plan.
          QVERIFY2(fields.contains(std::string(field)) || field.find("advice[]") != std::string::npos,
                   std::string(field).c_str());
        }
      }
      QVERIFY(readFile(folder / "report.csv").substr(3).starts_with(offered["columns"].get<std::string>()));
      for (const auto& [plan, meaning] : offered["plans"].items()) {
        const Json told = Json::parse(run("quantize model.onnx --no-verify --json --plan " + plan, folder));
        Json now{{"target", told["target"]}, {"sample_count", told["sample_count"]}};
        for (const Json& layer : told["layers"]) {
          if (layer["quantizable"]) now["schemes"][layer["name"].get<std::string>()] = layer["scheme"];
        }
        QCOMPARE(now.dump(), meaning.dump());

        // Saved again, a plan for one model says all that it said.
        if (!plan.ends_with(".json")) continue;
        Json stored = Json::parse(readFile(folder / plan));
        if (stored.contains("models")) continue;
        run("quantize model.onnx --no-verify --save-plan again.json --plan " + plan, folder);
        stored.erase("version");
        const Json before = stored.flatten();
        const Json after = Json::parse(readFile(folder / "again.json")).flatten();
        for (const auto& [place, value] : before.items())
          QVERIFY2(value.is_null() || after.value(place, Json()) == value, place.c_str());
        fs::remove(folder / "again.json");
      }
    }
    QVERIFY(releases > 0);
  }
};

QUANTSCOPE_SUITE(ReleasedTest)
#include "released_test.moc"
