#pragma once

#include <QObject>
#include <QUndoStack>
#include <filesystem>
#include <memory>

#include "core/model/model_folder.h"
#include "core/plan/folder_plan.h"
#include "core/study/workspace.h"
#include "ui/document/jobs.h"
#include "ui/document/notice.h"

class QFileSystemWatcher;

namespace quantscope {

class Diagnoses;
class Exports;
class Focus;
class Measurements;
class Outliers;
class Predictions;
class Results;
class Reviews;
class Runtime;
class Slide;
class Studies;
struct RuntimeChoice;

using SharedPlan = std::shared_ptr<const Plan>;
using SharedWorkspace = std::shared_ptr<const Workspace>;

struct OpenRequest {
  std::filesystem::path model;     // a file or a folder
  std::filesystem::path plan;      // may be empty
  DataSettings data;               // laid over the plan's
  bool planIsUnsaved = false;      // the plan file is a recovered copy, not one that the user saved
  std::function<void()> onOpened;  // called if the model opens, and with this plan
};

// The open model, its samples and its plan. No call waits: files are read and written by jobs, and
// what fails arrives as a notice and changes nothing. Its parts hold what is known about the plan.
class Document : public QObject {
  Q_OBJECT

 public:
  Document();
  ~Document() override;  // stops the jobs and waits for them, so destroy it after the window

  void open(const OpenRequest& request);
  void moveTo(const std::filesystem::path& name);  // another model of the folder; the plans stay
  void reload();                                   // keeps the plan and its undo steps
  void setData(const DataSettings& settings);      // one undo step, once the samples have been found usable
  void setRuntime(const RuntimeChoice& choice);    // once it has been found to start
  void adoptRuntime(const Runtime& runtime);       // all is measured anew
  void setMemoryBudget(int64_t bytes);
  void loadPlan(const std::filesystem::path& path, const DataSettings& given = {});
  void savePlan(const std::filesystem::path& path, const std::function<void()>& onSaved = {});

  // One named undo step, unless nothing changes. The samples, the goal and the kept plans stay, whichever the
  // plan has. `others` are edited likewise.
  void edit(const QString& name, Plan plan, const PlansByName& others = {});
  // They follow from the plan, so this is no undo step and no unsaved change.
  void adoptSafeguards(const std::map<LayerId, Safeguard>& safeguards);
  void setGoal(const Goal& goal);
  void keepPlan(const std::string& name);
  void removeKeptPlan(const std::string& name);

  bool isOpen() const { return workspace_ != nullptr; }
  bool isModified() const { return modified_; }
  const Model& model() const { return workspace_->model(); }
  const SharedWorkspace& workspace() const { return workspace_; }
  const Plan& plan() const { return *plan_; }
  const SharedPlan& sharedPlan() const { return plan_; }
  const std::filesystem::path& planPath() const { return planPath_; }  // empty until it has a file
  const std::optional<ModelFolder>& folder() const { return folder_; }
  const std::filesystem::path& openedPath() const { return folder_ ? folder_->root : model().path; }
  bool hasSeveralModels() const { return folder_ && folder_->models.size() > 1; }
  FolderPlan wholePlan() const;  // what a plan file would hold

  QUndoStack& undoStack() { return undoStack_; }
  Jobs& jobs() { return jobs_; }
  Measurements& measurements() const { return *measurements_; }
  Predictions& predictions() const { return *predictions_; }
  Reviews& reviews() const { return *reviews_; }
  Studies& studies() const { return *studies_; }
  Diagnoses& diagnoses() const { return *diagnoses_; }
  Outliers& outliers() const { return *outliers_; }
  Focus& focus() const { return *focus_; }
  Exports& exports() const { return *exports_; }
  Results& results() const { return *results_; }
  Slide& slide() const { return *slide_; }

  void notify(const Notice& notice) { Q_EMIT noticed(notice); }
  void resume();  // takes up what a Cancel left undone

 Q_SIGNALS:
  // A change emits its own signal and then those below it, down to planChanged.
  void modelChanged();
  void workspaceChanged();
  void targetChanged();
  void planChanged();
  void modifiedChanged();
  void runtimeChanged();
  void memoryBudgetChanged();
  void noticed(const quantscope::Notice& notice);
  void noticeWithdrawn(quantscope::Notice::Topic topic);

 private:
  class PlanChange;
  class FolderChange;

  void adoptModel(const SharedWorkspace& workspace, const Plan& plan);
  void adoptSamples(const SharedWorkspace& workspace, const DataSettings& settings);
  void announce(Change change);
  void record(const QString& name, const SharedPlan& before, Plan after,
              std::optional<FolderPlan> plans = {});
  void restore(const SharedPlan& plan);
  void openSamples(JobKind kind, const DataSettings& settings);
  void restoreSamples(const DataSettings& settings);
  void markSaved(const SharedPlan& plan, const std::filesystem::path& path);
  void updateModified();
  void watchModelFiles();
  void reportFailure(JobKind kind, const std::string& failure);
  Notice::Choice reloadChoice();

  Jobs jobs_;
  SharedWorkspace workspace_;
  SharedPlan plan_ = std::make_shared<const Plan>();
  std::optional<ModelFolder> folder_;
  FolderPlan plans_;  // of the folder; this model's entry lacks the edits since it was opened
  SharedPlan savedPlan_ = plan_;
  std::filesystem::path planPath_;
  bool modified_ = false;
  QUndoStack undoStack_;
  std::unique_ptr<QFileSystemWatcher> watcher_;
  std::unique_ptr<Measurements> measurements_;
  std::unique_ptr<Predictions> predictions_;
  std::unique_ptr<Reviews> reviews_;
  std::unique_ptr<Studies> studies_;
  std::unique_ptr<Diagnoses> diagnoses_;
  std::unique_ptr<Outliers> outliers_;
  std::unique_ptr<Focus> focus_;
  std::unique_ptr<Exports> exports_;
  std::unique_ptr<Results> results_;
  std::unique_ptr<Slide> slide_;
};

}  // namespace quantscope
