#pragma once

#include "core/project/carry_out.h"
#include "core/report/report.h"
#include "ui/document/measurements.h"
#include "ui/document/notice.h"

namespace quantscope {

// Writes the quantized model and the reports. They are of the plan as it was when they were asked for.
class Exports : public QObject {
  Q_OBJECT

 public:
  explicit Exports(Document& document);

  void writeModel(const std::filesystem::path& path, Verification verification = Verification::Optional);
  void writeFolder(const std::filesystem::path& path, Verification verification);  // each of its models
  void writeReport(const std::filesystem::path& path);  // PDF or CSV, by the extension

  const Measured<Verdict>& last() const { return last_; }
  bool isLastCurrent() const;
  bool isWriting() const;                        // a model, a folder or a report
  bool hasFailed() const { return hasFailed_; }  // the verification of what was written last

 Q_SIGNALS:
  void modelWritten();

 private:
  void tell(const Notice& notice);
  void write(const std::filesystem::path& path, Verification verification,
             const std::optional<ModelFolder>& folder);
  Findings findings() const;  // but for the frontier, whose plans are copied on the worker

  Document& document_;
  Measured<Verdict> last_;
  std::vector<MetricValue> lastFigures_;  // beyond its verdict
  bool hasFailed_ = false;
};

}  // namespace quantscope
