# As for the sample, the build tree mirrors an installation.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py py.typed)
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/quantscope/python/${file} COPYONLY)
  install(FILES ${file} DESTINATION share/quantscope/python/${folder})
endforeach()
