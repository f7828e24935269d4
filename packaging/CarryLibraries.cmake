# Runs at install time: copies what the program loads from the conda prefix, with the licences.
# conda's libraries look for each other in their own folder, so they need no patching.
cmake_policy(VERSION 3.25)

# These are compiled into the program.
set(header_only_packages cli11 nlohmann_json)

# Installs the licence files of the conda package that `record` describes.
function(carry_licence record prefix destination)
  string(JSON name GET "${record}" name)
  string(JSON version GET "${record}" version)
  string(JSON unpacked GET "${record}" link source)
  # Most packages leave their licence in conda's package cache. GCC's put theirs into the prefix.
  file(GLOB licences "${unpacked}/info/licenses/*")
  string(REGEX MATCHALL "share/licenses/[^\"]+" in_prefix "${record}")
  list(TRANSFORM in_prefix PREPEND "${prefix}/")
  list(APPEND licences ${in_prefix})
  if(NOT licences)
    message(FATAL_ERROR "conda's package cache no longer holds the licence of ${name}. "
                        "Delete ${prefix}, and ./dev will fetch it again.")
  endif()
  file(INSTALL ${licences} DESTINATION "${destination}/${name}-${version}" NO_SOURCE_PERMISSIONS)
endfunction()

function(carry_libraries program prefix library_folder licence_folder)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" RESOLVED_DEPENDENCIES_VAR libraries
       POST_EXCLUDE_REGEXES "^(/usr)?/lib(64)?/")
  # Under the one name that each is loaded by, since a wheel holds no links.
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(REAL_PATH "${library}" real)
    file(INSTALL "${real}" DESTINATION "${CMAKE_INSTALL_PREFIX}/${library_folder}" RENAME "${name}" TYPE FILE
         NO_SOURCE_PERMISSIONS)
  endforeach()

  file(GLOB records "${prefix}/conda-meta/*.json")
  foreach(path IN LISTS records)
    file(READ "${path}" record)
    string(JSON name GET "${record}" name)
    set(carried OFF)
    foreach(library IN LISTS libraries)
      cmake_path(GET library FILENAME file)
      string(FIND "${record}" "\"lib/${file}\"" at)
      if(at GREATER -1)
        set(carried ON)
      endif()
    endforeach()
    if(carried OR name IN_LIST header_only_packages)
      carry_licence("${record}" "${prefix}" "${CMAKE_INSTALL_PREFIX}/${licence_folder}")
    endif()
  endforeach()
endfunction()
