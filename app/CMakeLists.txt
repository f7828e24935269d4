file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_executable(quantscope ${sources})
target_link_libraries(quantscope PRIVATE quantscope_ui CLI11::CLI11)
target_compile_options(quantscope PRIVATE ${LIGHT_OPTIMIZATION})
