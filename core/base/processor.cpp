#include "core/base/processor.h"

#include <hwy/timer.h>

#include <QSysInfo>
#include <array>

#include "core/base/text.h"

namespace quantscope {

std::string processorName() {
  std::array<char, 100> name{};
  return hwy::platform::GetCpuString(name.data()) ? std::string(trimmed(name.data()))
                                                  : QSysInfo::currentCpuArchitecture().toStdString();
}

}  // namespace quantscope
