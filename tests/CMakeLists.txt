if(NOT CMAKE_CXX_FLAGS MATCHES fuzzer)
  add_compile_options(-O0)
endif()

quantscope_library(test_support support quantscope_model Qt6::Test)
set_target_properties(quantscope_test_support PROPERTIES EXCLUDE_FROM_ALL ON)
target_compile_definitions(quantscope_test_support PUBLIC
                           SAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/resources/sample")

# Each FOLDER/NAME_test.cpp is one program, FOLDER_NAME_test. The target `tests` builds them all.
add_custom_target(tests)
function(quantscope_tests folder library)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    set(name ${folder}_${stem})
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    set_target_properties(${name} PROPERTIES AUTOMOC ON)
    target_link_libraries(${name} PRIVATE quantscope_test_support ${library})
    add_dependencies(tests ${name})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT QT_QPA_PLATFORM=offscreen TIMEOUT 600)
  endforeach()
endfunction()

foreach(folder base numeric model plan samples runtime prepare calibrate quantize analysis export ui)
  quantscope_tests(${folder} quantscope_${folder})
endforeach()
quantscope_tests(app quantscope_export)
add_dependencies(tests quantscope)

add_subdirectory(benchmarks)
add_subdirectory(fuzz)
