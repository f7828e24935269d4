if(NOT CMAKE_CXX_FLAGS MATCHES fuzzer)
  add_compile_options(-O0)
endif()

quantscope_library(test_support support quantscope_core Qt6::Test)
quantscope_precompile(quantscope_test_support <QTest> <onnx/onnx_pb.h>)
set_target_properties(quantscope_test_support PROPERTIES EXCLUDE_FROM_ALL ON)
target_compile_definitions(quantscope_test_support PUBLIC
                           SAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/resources/sample")

# Each FOLDER/NAME_test.cpp is one program, FOLDER_NAME_test. The target `tests` builds them all, and
# `core_tests` those with the label `core`.
add_custom_target(tests)
add_custom_target(core_tests)
add_dependencies(tests core_tests quantscope)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET source STEM stem)
  set(name ${folder}_${stem})
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  set_target_properties(${name} PROPERTIES AUTOMOC ON)
  target_link_libraries(${name} PRIVATE quantscope_test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT
                       "QT_QPA_PLATFORM=offscreen;QUANTSCOPE_NO_CACHE=1;QUANTSCOPE_PYTHON=${QUANTSCOPE_PYPI}")
  if(folder STREQUAL ui)
    target_link_libraries(${name} PRIVATE quantscope_ui)
  else()
    target_precompile_headers(${name} REUSE_FROM quantscope_test_support)
  endif()
  if(folder MATCHES "^(ui|app)$")
    add_dependencies(tests ${name})
  else()
    add_dependencies(core_tests ${name})
    set_tests_properties(${name} PROPERTIES LABELS core)
  endif()
endforeach()

add_test(NAME python_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python
         COMMAND ${QUANTSCOPE_PYPI}/bin/python -B -m unittest interface_test)
set_tests_properties(python_test PROPERTIES TIMEOUT 900 ENVIRONMENT
                     "QUANTSCOPE_NO_CACHE=1;PYTHONPATH=${PROJECT_BINARY_DIR}/share/quantscope/python")

add_subdirectory(benchmarks)
add_subdirectory(execute)
add_subdirectory(fuzz)
