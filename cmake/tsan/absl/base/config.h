// Under ThreadSanitizer, protobuf's headers add a member to every message, which the prebuilt
// libraries do not have. So this hides the sanitizer from them.
#include_next <absl/base/config.h>
#undef ABSL_HAVE_THREAD_SANITIZER
