#pragma once

#include "core/quantize/encoding.h"

namespace quantscope {

// The network with the encoding built in. It is the encoding's prepared network, or any slice of it.
Network rewrite(Network network, const Encoding& encoding);

}  // namespace quantscope
