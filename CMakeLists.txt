cmake_minimum_required(VERSION 3.20...3.28 FATAL_ERROR)

project(PlacentaSeg)

set(EXTENSION_CONTRIBUTORS "The PlacentaSeg contributors")
set(EXTENSION_DESCRIPTION "Segments and measures the placenta and the uterine cavity in fetal MRI, automatically or from scribbles on one slice. Research software, not a medical device.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE ${CMAKE_CURRENT_SOURCE_DIR}/LICENSE)
set(EXTENSION_README_FILE ${CMAKE_CURRENT_SOURCE_DIR}/README.md)
# The catalogue needs addresses where the project is published: see docs/slicer.md.
set(EXTENSION_HOMEPAGE "" CACHE STRING "Address of the README")
set(EXTENSION_ICONURL "" CACHE STRING "Address of Resources/Icons/PlacentaSeg.png")
set(EXTENSION_SCREENSHOTURLS "" CACHE STRING "Addresses of the pictures in docs/images")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Sets <prefix>_SCRIPTS and <prefix>_RESOURCES to every file that matches the patterns.
function(placentaseg_collect prefix)
  file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${ARGN})
  list(FILTER files EXCLUDE REGEX "(^|/)(__pycache__/|\\.)")
  set(scripts ${files})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER files EXCLUDE REGEX "\\.py$")
  set(${prefix}_SCRIPTS ${scripts} PARENT_SCOPE)
  set(${prefix}_RESOURCES ${files} PARENT_SCOPE)
endfunction()

add_subdirectory(PlacentaSeg)

# Named from the module's own CMakeLists, files above its folder would be left out of the install.
placentaseg_collect(LIBRARY PlacentaSegLib/* Resources/*)
slicerMacroBuildScriptedModule(
  NAME PlacentaSegLib
  SCRIPTS ${LIBRARY_SCRIPTS}
  RESOURCES ${LIBRARY_RESOURCES} pyproject.toml LICENSE
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
