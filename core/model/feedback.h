#pragma once

#include "core/model/model.h"

namespace quantscope {

// Whether the output's declared type and shape suit the input.
bool canFeed(const Port& output, const Port& input);

// Sets Port::fedBy where exporters' names pair a state with its next value: "h" and "hn", "r1i" and "r1o",
// "cached_key_0" and "new_cached_key_0". One input always remains as data.
void linkStates(std::vector<Port>& inputs, const std::vector<Port>& outputs);

}  // namespace quantscope
