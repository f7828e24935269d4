#pragma once

#include <QFileDialog>

#include "core/export/verification.h"
#include "core/project/layout.h"
#include "core/report/csv.h"
#include "ui/document/document.h"

namespace quantscope {

OpenRequest bundledSample();

// Asks which file to read or write, and sees that no unsaved plan is lost on the way. Its dialogs never
// run an event loop of their own.
class FileCommands : public QObject {
 public:
  FileCommands(Document& document, QWidget& window);

  void open(const OpenRequest& request);
  // A model, a plan, samples and labels, in any combination; told apart by their names.
  void openDropped(const std::vector<std::filesystem::path>& paths);

  void askToOpenModel();
  void askToOpenFolder();
  void askForFloatModel();  // opens it, and compares the present model with it
  void askForQuantizedFile();
  void askToOpenPlan();
  void savePlan(const std::function<void()>& onSaved = {});
  void askToSavePlan(const std::function<void()>& onSaved = {});
  // Where the target and the model suit a library's own layout, it asks for which.
  void askToExportModel(Verification verification);
  void askToExportAs(LayoutKind kind, Verification verification);
  void askToExportReport(const QString& extension, CsvForm form = CsvForm::Short);

  // The user's evaluation may come from someone else's plan file, so it is shown before its first run.
  void confirmCommand(const std::function<void()>& proceed);

  // Calls `proceed` once the plan is saved or given up; at once if it is unmodified.
  void confirmLeavingPlan(const std::function<void()>& proceed);
  // Proceeds once nothing is being written, or at once if the user gives that up.
  void confirmLeavingExport(const std::function<void()>& proceed);

 private:
  using Chosen = std::function<void(const std::filesystem::path&)>;

  QFileDialog* ask(const QString& title, const QString& filter, const Chosen& chosen);
  // Offers the model's name with this ending.
  void askToWrite(const QString& title, const QString& filter, const QString& ending, const Chosen& chosen);

  Document& document_;
  QWidget& window_;
  QString outputFolder_;
};

}  // namespace quantscope
