#pragma once

namespace quantscope {

// On a system without any font, adds those that the wheel carries. Needs a QGuiApplication.
void ensureFonts();

}  // namespace quantscope
