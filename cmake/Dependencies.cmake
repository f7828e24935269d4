find_package(Qt6 6.4 REQUIRED COMPONENTS Core Gui Widgets PrintSupport Test)
find_package(QCustomPlotQt6 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(onnxruntime CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)

# Some builds put the header one level below where their CMake target points.
find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
target_include_directories(onnxruntime::onnxruntime INTERFACE ${ONNXRUNTIME_HEADERS})

# Libraries from a conda prefix need the newer libstdc++ that lies beside them.
get_target_property(onnxruntime_library onnxruntime::onnxruntime LOCATION)
cmake_path(GET onnxruntime_library PARENT_PATH QUANTSCOPE_LIBRARY_FOLDER)
link_directories(${QUANTSCOPE_LIBRARY_FOLDER})

if(CMAKE_CXX_FLAGS MATCHES sanitize=thread)
  include_directories(SYSTEM ${PROJECT_SOURCE_DIR}/cmake/tsan)
endif()
