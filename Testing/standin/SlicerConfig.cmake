# What `find_package(Slicer)` gives an extension, as far as a scripted one uses it.
set(Slicer_USE_FILE ${CMAKE_BINARY_DIR}/nothing.cmake)
set(Slicer_EXTENSION_GENERATE_CONFIG ${Slicer_USE_FILE})
set(Slicer_EXTENSION_CPACK ${Slicer_USE_FILE})
file(TOUCH ${Slicer_USE_FILE})

# Like Slicer's macro, it installs each file by its path below the calling folder, and loses those outside it.
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(GIVEN "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file IN LISTS GIVEN_SCRIPTS GIVEN_RESOURCES)
    if(NOT file MATCHES "^\\.\\./")
      get_filename_component(folder ${file} DIRECTORY)
      install(FILES ${file} DESTINATION qt-scripted-modules/${folder})
    endif()
  endforeach()
endfunction()
