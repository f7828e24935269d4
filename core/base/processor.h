#pragma once

#include <string>

namespace quantscope {

std::string processorName();  // as it names itself, or its architecture

}  // namespace quantscope
