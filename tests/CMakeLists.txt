if(NOT CMAKE_CXX_FLAGS MATCHES fuzzer)
  add_compile_options(-O0)
endif()

quantscope_library(test_support support quantscope_core Qt6::Test)

set_target_properties(quantscope_test_support PROPERTIES EXCLUDE_FROM_ALL ON)
target_compile_definitions(quantscope_test_support PUBLIC
                           SAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/resources/sample")

# WebGPU needs Vulkan's loader, which a bare system lacks. The toolchain's other libraries stay off the path.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests/vulkan)
file(CREATE_LINK ${QUANTSCOPE_LIBRARY_FOLDER}/libvulkan.so.1 ${PROJECT_BINARY_DIR}/tests/vulkan/libvulkan.so.1 SYMBOLIC)

set(environment LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/vulkan
                QT_QPA_PLATFORM=offscreen QUANTSCOPE_NO_CACHE=1 QUANTSCOPE_PYTHON=${QUANTSCOPE_PYPI}
                VK_ICD_FILENAMES=${QUANTSCOPE_PREFIX}/vulkan/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)

# Each FOLDER/NAME_test.cpp is one suite, FOLDER/NAME, which ctest runs in a process of its own.
function(quantscope_tests label main suites)
  add_executable(${label}_tests EXCLUDE_FROM_ALL ${CMAKE_CURRENT_SOURCE_DIR}/${main} ${suites})
  # moc needs no header to list a suite's slots, and would spend its time in them.
  set_target_properties(${label}_tests PROPERTIES AUTOMOC ON AUTOMOC_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${label}_tests PRIVATE quantscope_test_support ${ARGN})
  quantscope_unify(${label}_tests)
  add_dependencies(tests ${label}_tests)
  foreach(suite IN LISTS suites)
    string(REGEX REPLACE "^.*/([^/]+/[^/]+)_test.cpp$" "\\1" name ${suite})
    add_test(NAME ${name} COMMAND ${label}_tests ${name})
    set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 900 ENVIRONMENT "${environment}")
  endforeach()
endfunction()

add_custom_target(tests)
add_dependencies(tests quantscope)
file(GLOB core CONFIGURE_DEPENDS */*_test.cpp)
file(GLOB app CONFIGURE_DEPENDS app/*_test.cpp)
file(GLOB ui CONFIGURE_DEPENDS ui/*_test.cpp)
list(REMOVE_ITEM core ${app} ${ui})
quantscope_tests(core console_main.cpp "${core}")
quantscope_tests(app console_main.cpp "${app}")
quantscope_tests(ui ui/main.cpp "${ui}" quantscope_ui)
quantscope_precompile(core_tests <QTest> <onnx/onnx_pb.h>)

add_test(NAME python_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python
         COMMAND ${QUANTSCOPE_PYPI}/bin/python -B -m unittest interface_test)
set_tests_properties(python_test PROPERTIES TIMEOUT 900 ENVIRONMENT
                     "QUANTSCOPE_NO_CACHE=1;PYTHONPATH=${PROJECT_BINARY_DIR}/share/quantscope/python")

add_subdirectory(benchmarks)
add_subdirectory(runtime)
add_subdirectory(fuzz)
