cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(PCFlow)

# `python -m Testing.publish ADDRESS` fills in these three. The Extensions Index reads them as text,
# so they cannot be built from a variable.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_CONTRIBUTORS "The PCFlow contributors")
set(EXTENSION_DESCRIPTION "Measures blood flow in phase-contrast MRI: click a vessel to outline it through the heartbeat and get its flow curve and volumes, or filter velocity noise and estimate wall shear. For research use, not a medical device.")
set(EXTENSION_CATEGORY "Cardiac")
set(EXTENSION_DEPENDS "NA")
# Unset, these two are Slicer's own.
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(PCFlowSegmentation)
add_subdirectory(PCFlowFilter)
if(BUILD_TESTING)
  add_subdirectory(Testing/desktop)
endif()

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
