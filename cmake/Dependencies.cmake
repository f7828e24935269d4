find_package(Qt6 6.4 REQUIRED COMPONENTS Core Gui Widgets PrintSupport Test)
find_package(QCustomPlotQt6 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)

# Libraries from a conda prefix need the newer libstdc++ that lies beside them.
get_target_property(onnx_library ONNX::onnx LOCATION)
cmake_path(GET onnx_library PARENT_PATH QUANTSCOPE_LIBRARY_FOLDER)
cmake_path(GET QUANTSCOPE_LIBRARY_FOLDER PARENT_PATH QUANTSCOPE_PREFIX)
link_directories(${QUANTSCOPE_LIBRARY_FOLDER})

# ONNX Runtime is loaded at run time, and its API is versioned, so the headers need not be the library's.
find_path(ONNXRUNTIME_HEADERS onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
set(QUANTSCOPE_PYPI ${QUANTSCOPE_PREFIX}/pypi)
file(GLOB QUANTSCOPE_RUNTIME CONFIGURE_DEPENDS
     ${QUANTSCOPE_PYPI}/lib/python*/site-packages/onnxruntime/capi/libonnxruntime*.so*)
if(NOT QUANTSCOPE_RUNTIME)
  find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
  file(REAL_PATH ${ONNXRUNTIME_LIBRARY} QUANTSCOPE_RUNTIME)
endif()

if(CMAKE_CXX_FLAGS MATCHES sanitize=thread)
  include_directories(SYSTEM ${PROJECT_SOURCE_DIR}/cmake/tsan)
endif()
