#pragma once

#include <QString>
#include <functional>
#include <string>
#include <vector>

namespace quantscope {

// Something to tell the user inline. A notice replaces the earlier one of its topic.
struct Notice {
  enum class Severity { Information, Warning, Error };
  enum class Topic { Model, Disk, Samples, Plan, Goal, Figures, Tune, Export, Recovery, Runtime, Comparison };
  struct Choice {
    QString label;
    std::function<void()> act;
  };

  Topic topic = Topic::Model;
  Severity severity = Severity::Error;
  std::string text;
  std::vector<Choice> choices;
};

}  // namespace quantscope
