cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(PCFlow)

# The three addresses are set by whoever publishes the extension. The pictures are in Resources/.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_CONTRIBUTORS "The PCFlow contributors")
set(EXTENSION_DESCRIPTION "Blood flow from phase-contrast MRI. Research use, not a medical device.")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(PCFlowSegmentation)
add_subdirectory(PCFlowFilter)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
