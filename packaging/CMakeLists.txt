# One layout serves the .deb, under /usr, and the archive, anywhere: the program finds its libraries
# and the sample relative to itself.
set(private_libraries lib/quantscope)
set(documents share/doc/quantscope)

set_target_properties(quantscope PROPERTIES INSTALL_RPATH $ORIGIN/../${private_libraries})
install(TARGETS quantscope DESTINATION bin)
install(DIRECTORY ../resources/sample DESTINATION share/quantscope PATTERN *.py EXCLUDE PATTERN .* EXCLUDE)
install(FILES ../resources/icons/quantscope.svg DESTINATION share/icons/hicolor/scalable/apps)
install(FILES ../resources/icons/quantscope.png DESTINATION share/icons/hicolor/256x256/apps)
install(FILES quantscope.desktop DESTINATION share/applications)
install(FILES org.quantscope.Quantscope.metainfo.xml DESTINATION share/metainfo)
install(FILES quantscope.mime.xml DESTINATION share/mime/packages RENAME quantscope.xml)
install(FILES quantscope.bash DESTINATION share/bash-completion/completions RENAME quantscope)
install(FILES quantscope.1 DESTINATION share/man/man1)
install(FILES copyright ../LICENSE DESTINATION ${documents})
install(FILES /usr/share/doc/libcereal-dev/copyright DESTINATION ${documents}/licences/cereal OPTIONAL)
install(FILES ../README.md ../CHANGELOG.md DESTINATION ${documents} OPTIONAL)
install(DIRECTORY ../docs DESTINATION ${documents})

# The build tree mirrors an installation, so the program finds ONNX Runtime the same way in both.
file(GLOB earlier_runtime ${PROJECT_BINARY_DIR}/${private_libraries}/libonnxruntime*)
if(earlier_runtime)
  file(REMOVE ${earlier_runtime})
endif()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${private_libraries})
foreach(library IN LISTS QUANTSCOPE_RUNTIME)
  cmake_path(GET library FILENAME name)
  file(CREATE_LINK ${library} ${PROJECT_BINARY_DIR}/${private_libraries}/${name} SYMBOLIC)
endforeach()
file(GLOB runtime_package ${QUANTSCOPE_PYPI}/lib/python*/site-packages/onnxruntime)
if(runtime_package)
  install(FILES ${QUANTSCOPE_RUNTIME} DESTINATION ${private_libraries})
  install(FILES ${runtime_package}/LICENSE ${runtime_package}/ThirdPartyNotices.txt
          DESTINATION ${documents}/licences/onnxruntime)
else()
  # The builder's own library stays where its dependencies are.
  install(DIRECTORY ${PROJECT_BINARY_DIR}/${private_libraries}/ DESTINATION ${private_libraries})
endif()

if(IS_DIRECTORY ${QUANTSCOPE_PREFIX}/conda-meta)
  install(CODE "
    include([[${CMAKE_CURRENT_SOURCE_DIR}/CarryLibraries.cmake]])
    carry_libraries([[$<TARGET_FILE:quantscope>]] [[${QUANTSCOPE_PREFIX}]] ${private_libraries} ${documents}/licences)")
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME quantscope)
set(CPACK_PACKAGE_CONTACT "Quantscope maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "Shows where an ONNX model's bits matter, measures the output error of each
change in ONNX Runtime, and exports a file that it has reopened and run.
Has a window and a command line, and writes PDF and CSV reports.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_SOURCE_DIR}/build/packages)
set(CPACK_PACKAGE_FILE_NAME quantscope-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps sees no plugins, fonts or libraries that are loaded on first use.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "qt6-qpa-plugins, fonts-dejavu-core, graphviz, libvips42")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3, qt6-wayland")
include(CPack)
