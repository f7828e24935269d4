// Answers as an ONNX Runtime that is too old would.

static const void* api(unsigned version) {
  (void)version;
  return 0;
}

static const char* version(void) {
  return "1.16.3";
}

const void* OrtGetApiBase(void) {
  static const struct {
    const void* (*api)(unsigned);
    const char* (*version)(void);
  } base = {api, version};
  return &base;
}
