# A folder may use only those above it.
quantscope_library(base base Qt6::Core TBB::tbb fmt::fmt)
quantscope_library(numeric numeric quantscope_base hwy::hwy BLAS::BLAS)
quantscope_library(model model quantscope_numeric ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
quantscope_library(plan plan quantscope_model nlohmann_json::nlohmann_json)
quantscope_library(samples samples quantscope_plan Qt6::Gui PkgConfig::libzip)
quantscope_library(runtime runtime quantscope_samples onnxruntime::onnxruntime)
quantscope_library(prepare prepare quantscope_runtime)
quantscope_library(calibrate calibrate quantscope_prepare)
quantscope_library(quantize quantize quantscope_calibrate)
quantscope_library(analysis analysis quantscope_quantize)
quantscope_library(export export quantscope_analysis)

# Sanitized builds are not optimized, so that they are quick to make; but SIMD kernels would crawl.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES -O0)
  target_compile_options(quantscope_numeric PRIVATE -O1)
endif()

configure_file(base/version.h.in ${PROJECT_BINARY_DIR}/generated/core/base/version.h)
target_include_directories(quantscope_base SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
