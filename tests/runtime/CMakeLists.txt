add_library(old_runtime MODULE EXCLUDE_FROM_ALL old_runtime.c)
add_dependencies(core_tests old_runtime)
set_target_properties(old_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# See tests/support/test_runtimes.h.
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
file(CREATE_LINK ${ONNXRUNTIME_LIBRARY} ${PROJECT_BINARY_DIR}/tests/libonnxruntime.so SYMBOLIC)
file(CREATE_LINK ${QUANTSCOPE_PYPI} ${PROJECT_BINARY_DIR}/tests/pypi SYMBOLIC)
