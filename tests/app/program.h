#pragma once

#include <QCoreApplication>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QProcess>
#include <filesystem>

#include "core/base/error.h"

// Runs the built program, with no display.
namespace quantscope::test {

inline constexpr int kPatienceMs = 300'000;

struct Finished {
  int status;
  QString out;
  QString err;

  QJsonObject json() const {
    const QJsonDocument document = QJsonDocument::fromJson(out.toUtf8());
    if (!document.isObject()) throw Error("no JSON: " + err.toStdString());
    return document.object();
  }
};

inline void startIn(const std::filesystem::path& folder, QProcess& process, const QStringList& arguments) {
  QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
  for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"}) environment.remove(name);
  process.setProcessEnvironment(environment);
  process.setWorkingDirectory(folder.c_str());
  process.start(QCoreApplication::applicationDirPath() + "/quantscope", arguments);
}

inline Finished finish(QProcess& process) {
  const bool exited = process.waitForFinished(kPatienceMs) && process.exitStatus() == QProcess::NormalExit;
  return {exited ? process.exitCode() : -1, process.readAllStandardOutput(), process.readAllStandardError()};
}

inline Finished runIn(const std::filesystem::path& folder, const QStringList& arguments) {
  QProcess process;
  startIn(folder, process, arguments);
  return finish(process);
}

inline QJsonObject layerOf(const QJsonObject& result, const QString& name) {
  for (const auto& layer : result["layers"].toArray()) {
    if (layer.toObject()["name"] == name) return layer.toObject();
  }
  throw Error("no layer " + name.toStdString());
}

}  // namespace quantscope::test
