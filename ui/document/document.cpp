#include "ui/document/document.h"

#include <QFileSystemWatcher>
#include <utility>

#include "core/base/memory_budget.h"
#include "core/base/text.h"
#include "core/export/destination.h"
#include "core/model/model_traits.h"
#include "core/plan/edits.h"
#include "core/runtime/runtime.h"
#include "ui/document/diagnoses.h"
#include "ui/document/exports.h"
#include "ui/document/focus.h"
#include "ui/document/loading.h"
#include "ui/document/measurements.h"
#include "ui/document/outliers.h"
#include "ui/document/predictions.h"
#include "ui/document/results.h"
#include "ui/document/reviews.h"
#include "ui/document/slide.h"
#include "ui/document/studies.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

using Severity = Notice::Severity;
using Topic = Notice::Topic;

constexpr int kUndoSteps = 200;

void reportProblems(Document& document, const Loaded& loaded) {
  if (!loaded.planProblem.empty()) document.notify({Topic::Plan, Severity::Error, loaded.planProblem});
  if (const Diagnostics stray =
          document.folder() ? loaded.plans.strayEntries(*document.folder()) : Diagnostics();
      !stray.empty())
    document.notify({Topic::Plan, Severity::Warning, joined(stray)});
  if (!loaded.samplesProblem.empty())
    document.notify({Topic::Samples, Severity::Error, loaded.samplesProblem});
}

void reportMissing(Document& document, const Plan& fitting) {
  std::vector<std::string> gone;
  if (const size_t count = document.plan().layers.size() - fitting.layers.size(); count > 0)
    gone.push_back(counted(count, "layer"));
  if (const size_t count = document.plan().nodes.size() - fitting.nodes.size(); count > 0)
    gone.push_back(counted(count, "node"));
  if (gone.empty()) return;
  document.notify(
      {Topic::Plan, Severity::Warning,
       "The model no longer has " + listed(gone) + " that the plan named. Undo brings those settings back."});
}

Plan asEditOf(const Plan& present, Plan edited) {
  edited.kept = present.kept;
  edited.goal = present.goal;
  return edited;
}

SharedPlan withData(const SharedPlan& plan, const DataSettings& settings) {
  return plan->data == settings ? plan : std::make_shared<const Plan>(withData(*plan, settings));
}

}  // namespace

class Document::PlanChange : public QUndoCommand {
 public:
  PlanChange(const QString& name, Document& document, SharedPlan before, SharedPlan after)
      : QUndoCommand(name), document_(document), before_(std::move(before)), after_(std::move(after)) {}
  ~PlanChange() override {
    document_.jobs_.workers().discard(std::pair(std::move(before_), std::move(after_)));
  }

  void undo() override { goTo(before_); }
  void redo() override { goTo(after_); }

 private:
  void goTo(const SharedPlan& plan) {
    document_.restore(plan);
    if (before_->data != after_->data) document_.restoreSamples(plan->data);
  }

  Document& document_;
  SharedPlan before_;
  SharedPlan after_;
};

class Document::FolderChange : public QUndoCommand {
 public:
  FolderChange(Document& document, FolderPlan plans) : document_(document), absent_(std::move(plans)) {}

  void undo() override { redo(); }
  void redo() override {
    absent_.setData(document_.plans_.common.data);  // the samples have undo steps of their own
    std::swap(document_.plans_, absent_);
    document_.markSaved(nullptr, document_.planPath_);
    document_.exports().outdate();
    document_.announce(Change::Plan);
  }

 private:
  Document& document_;
  FolderPlan absent_;
};

Document::Document()
    : measurements_(std::make_unique<Measurements>(*this)),
      predictions_(std::make_unique<Predictions>(*this)),
      reviews_(std::make_unique<Reviews>(*this)),
      studies_(std::make_unique<Studies>(*this)),
      diagnoses_(std::make_unique<Diagnoses>(*this)),
      outliers_(std::make_unique<Outliers>(*this)),
      focus_(std::make_unique<Focus>(*this)),
      exports_(std::make_unique<Exports>(*this)),
      results_(std::make_unique<Results>(*this)),
      slide_(std::make_unique<Slide>(*this)) {
  undoStack_.setUndoLimit(kUndoSteps);
  connect(&jobs_, &Jobs::started, this, [this](JobKind kind) {
    const Topic topic = ruleOf(kind).topic;
    if (topic != Topic::Figures || kind == JobKind::Measure) Q_EMIT noticeWithdrawn(topic);
  });
  connect(&jobs_, &Jobs::ended, this, [this](JobKind kind, Outcome outcome, const std::string& failure) {
    if (outcome == Outcome::Failed) reportFailure(kind, failure);
  });
}

Document::~Document() {
  undoStack_.disconnect();  // it outlives the parts that follow it
}

void Document::open(const OpenRequest& request) {
  jobs_.start(JobKind::Open, "Opening " + request.model.filename().string(), [this, request](const Job& job) {
    job.post([this, request, loaded = loadModel(request, job.progress)] {
      undoStack_.clear();
      folder_ = loaded.folder;
      plans_ = loaded.plans;
      adoptModel(loaded.workspace, loaded.plan);
      const bool hasFile = loaded.planProblem.empty() && !request.planIsUnsaved;
      markSaved(request.planIsUnsaved ? nullptr : plan_, hasFile ? request.plan : std::filesystem::path());
      reportProblems(*this, loaded);
      if (folder_ && !folder_->notes.empty())
        notify({Topic::Model, Severity::Information, folder_->notes.front()});
      if (request.onOpened && loaded.planProblem.empty()) request.onOpened();
    });
  });
}

void Document::moveTo(const std::filesystem::path& name) {
  if (!folder_ || folder_->root / name == model().path) {
    jobs_.drop(JobKind::Open);
    return;
  }
  jobs_.start(JobKind::Open, "Opening " + name.string(),
              [this, folder = *folder_, name, plans = wholePlan()](const Job& job) {
                job.post([this, loaded = loadMember(folder, name, plans, job.progress)] {
                  const bool wasModified = modified_;
                  plans_ = wholePlan();  // with the edits made meanwhile
                  Plan plan = withoutMissingEntries(plans_.planFor(loaded.workspace->model().path),
                                                    loaded.workspace->model());
                  plan.data = loaded.plan.data;
                  undoStack_.clear();
                  adoptModel(loaded.workspace, plan);
                  markSaved(wasModified ? nullptr : plan_, planPath_);
                  reportProblems(*this, loaded);
                });
              });
}

FolderPlan Document::wholePlan() const {
  if (!hasSeveralModels()) return {*plan_};
  FolderPlan plans = plans_;
  if (plan_->target != plans.planFor(model().path).target) {
    const Target& target = findTarget(plan_->target);
    plans.common = withTarget(plans.common, target);
    for (auto& [name, plan] : plans.models) plan = withTarget(plan, target);
  }
  if (plan_->goal != plans.planFor(model().path).goal) plans.shareSizeOf(plan_->goal);
  plans.assign(model().path.lexically_relative(folder_->root), *plan_);
  return plans;
}

void Document::reload() {
  if (!isOpen()) return;
  jobs_.start(JobKind::Open, "Reloading",
              [this, path = model().path, settings = plan_->data](const Job& job) {
                job.post([this, loaded = reloadModel(path, settings, job.progress)] {
                  Plan kept = *withData(plan_, loaded.plan.data);
                  kept.safeguards.clear();  // the weights may be others
                  adoptModel(loaded.workspace, kept);
                  Plan fitting = withoutMissingEntries(*plan_, model());
                  reportMissing(*this, fitting);
                  edit("Drop missing layers", std::move(fitting));
                  reportProblems(*this, loaded);
                });
              });
}

void Document::setData(const DataSettings& settings) {
  if (isOpen()) openSamples(JobKind::Samples, settings);
}

void Document::setRuntime(const RuntimeChoice& choice) {
  jobs_.start(JobKind::Runtime, "Loading the runtime", [this, choice](const Job& job) {
    job.post([this, runtime = Runtime(choice)] { adoptRuntime(runtime); });
  });
}

void Document::setMemoryBudget(int64_t bytes) {
  if (bytes == MemoryBudget::shared().limit()) return;
  MemoryBudget::shared().setLimit(bytes);
  Q_EMIT memoryBudgetChanged();
}

void Document::adoptRuntime(const Runtime& runtime) {
  runtime.makeCurrent();
  // The workspace's sessions and figures belong to the former one.
  if (isOpen())
    adoptModel(std::make_shared<const Workspace>(workspace_->sharedModel(), workspace_->data()),
               Plan(*plan_));
  Q_EMIT runtimeChanged();
}

void Document::openSamples(JobKind kind, const DataSettings& settings) {
  jobs_.start(kind, "Opening samples", [this, kind, current = workspace_, settings](const Job& job) {
    job.post([this, kind, settings, loaded = loadSamples(*current, settings, job.progress)] {
      const SharedPlan before = plan_;
      adoptSamples(loaded, settings);
      if (kind == JobKind::Samples) record("Choose samples", before, *plan_);
    });
  });
}

void Document::loadPlan(const std::filesystem::path& path, const DataSettings& given) {
  if (!isOpen()) return;
  jobs_.start(JobKind::LoadPlan, "Opening the plan",
              [this, path, given, current = workspace_, settings = plan_->data](const Job& job) {
                job.post([this, path, loaded = loadPlanFile(path, given, current, settings, job.progress)] {
                  const SharedPlan before = plan_;
                  if (loaded.workspace != workspace_) adoptSamples(loaded.workspace, loaded.plan.data);
                  record("Open " + shown(path.filename().string()), before, loaded.plan,
                         hasSeveralModels() ? std::optional(loaded.plans) : std::nullopt);
                  markSaved(plan_, path);
                  reportProblems(*this, loaded);
                });
              });
}

void Document::savePlan(const std::filesystem::path& path, const std::function<void()>& onSaved) {
  if (!isOpen()) return;
  jobs_.start(JobKind::SavePlan, "Saving the plan",
              [this, path, onSaved, saved = plan_, whole = wholePlan(), source = workspace_->sharedModel(),
               data = workspace_->data()](const Job& job) {
                checkDestination(path, *source, data);
                saveFolderPlan(whole, path);
                job.post([this, path, onSaved, saved, source] {
                  if (source->path == model().path) markSaved(saved, path);
                  if (onSaved) onSaved();
                });
              });
}

void Document::edit(const QString& name, Plan plan, const PlansByName& others) {
  if (!isOpen()) return;
  std::optional<FolderPlan> plans;
  if (!others.empty()) plans = plans_;
  for (const auto& [member, other] : others)
    plans->assign(member, asEditOf(plans_.planFor(folder_->root / member), other));
  record(name, plan_, withoutStaleSafeguards(asEditOf(*plan_, std::move(plan)), *plan_), std::move(plans));
}

void Document::adoptSafeguards(const std::map<LayerId, Safeguard>& safeguards) {
  if (safeguards == plan_->safeguards) return;
  auto safeguarded = std::make_shared<Plan>(*plan_);
  safeguarded->safeguards = safeguards;
  plan_ = safeguarded;
  if (!modified_) savedPlan_ = plan_;
  announce(Change::Plan);
}

void Document::setGoal(const Goal& goal) {
  Plan plan = *plan_;
  plan.goal = goal;
  record("Set the goal", plan_, std::move(plan));
}

void Document::keepPlan(const std::string& name) {
  Plan plan = *plan_;
  keepAs(plan, name);
  record("Keep the plan as " + shown(name), plan_, std::move(plan));
}

void Document::removeKeptPlan(const std::string& name) {
  Plan plan = *plan_;
  std::erase_if(plan.kept, [&](const KeptPlan& kept) { return kept.name == name; });
  record("Remove the kept plan " + shown(name), plan_, std::move(plan));
}

void Document::resume() {
  if (!isOpen()) return;
  reviews_->resume();
  jobs_.outdate(Change::Plan);
  jobs_.reach(Phase::Changed);
}

void Document::adoptModel(const SharedWorkspace& workspace, const Plan& plan) {
  for (const Topic topic :
       {Topic::Disk, Topic::Samples, Topic::Plan, Topic::Goal, Topic::Tune, Topic::Export, Topic::Comparison})
    Q_EMIT noticeWithdrawn(topic);
  SharedWorkspace former = std::exchange(workspace_, workspace);
  plan_ = std::make_shared<const Plan>(plan);
  watchModelFiles();
  announce(Change::Model);
  jobs_.workers().discard(std::move(former));
}

void Document::adoptSamples(const SharedWorkspace& workspace, const DataSettings& settings) {
  jobs_.workers().discard(std::exchange(workspace_, workspace));
  plan_ = withData(plan_, settings);
  plans_.setData(settings);
  announce(Change::Samples);
}

void Document::announce(Change change) {
  jobs_.outdate(change);
  if (change >= Change::Model) Q_EMIT modelChanged();
  if (change >= Change::Samples) Q_EMIT workspaceChanged();
  if (change >= Change::Target) Q_EMIT targetChanged();
  jobs_.reach(Phase::Changed);
  Q_EMIT planChanged();
  updateModified();
}

void Document::record(const QString& name, const SharedPlan& before, Plan after,
                      std::optional<FolderPlan> plans) {
  if (plans) {
    undoStack_.beginMacro(name);
    undoStack_.push(new FolderChange(*this, std::move(*plans)));
    record(name, before, std::move(after));
    undoStack_.endMacro();
    return;
  }
  after.data = plan_->data;
  if (after == *before) return;
  undoStack_.push(new PlanChange(name, *this, before, std::make_shared<const Plan>(std::move(after))));
}

void Document::restore(const SharedPlan& plan) {
  SharedPlan restored = withData(plan, plan_->data);
  if (*restored == *plan_) return;
  plan_.swap(restored);
  announce(plan_->target == restored->target && plan_->judging == restored->judging ? Change::Plan
                                                                                    : Change::Target);
}

// They are opened anew, since a step that kept its workspace would keep all of its caches.
void Document::restoreSamples(const DataSettings& settings) {
  jobs_.drop(JobKind::RestoreSamples);
  if (settings != plan_->data) openSamples(JobKind::RestoreSamples, settings);
}

void Document::markSaved(const SharedPlan& plan, const std::filesystem::path& path) {
  savedPlan_ = plan;
  planPath_ = path;
  updateModified();
}

void Document::updateModified() {
  modified_ = !savedPlan_ || *savedPlan_ != *plan_;
  Q_EMIT modifiedChanged();
}

void Document::watchModelFiles() {
  if (!watcher_) {
    watcher_ = std::make_unique<QFileSystemWatcher>();
    connect(watcher_.get(), &QFileSystemWatcher::fileChanged, this, [this] {
      notify({Topic::Disk,
              Severity::Warning,
              titleOfModel(model().path) + " has changed on disk. Reloading keeps the plan.",
              {reloadChoice()}});
    });
  }
  if (!watcher_->files().isEmpty()) watcher_->removePaths(watcher_->files());
  watcher_->addPath(fromPath(model().path));
  if (!model().dataFiles.empty()) watcher_->addPath(fromPath(model().dataFiles.front()));
}

void Document::reportFailure(JobKind kind, const std::string& failure) {
  Notice notice{ruleOf(kind).topic, Severity::Error, failure};
  if (notice.topic == Topic::Samples) notice.text += " The earlier samples stay in use.";
  if (notice.topic == Topic::Figures) notice.choices.push_back(reloadChoice());
  notify(notice);
}

Notice::Choice Document::reloadChoice() {
  return {"Reload", [this] { reload(); }};
}

}  // namespace quantscope
