# One test for each check, so that each gets a Slicer that has just been started.
file(GLOB check_files CONFIGURE_DEPENDS checks_*.py)
foreach(check_file IN LISTS check_files)
  get_filename_component(module ${check_file} NAME_WE)
  file(STRINGS ${check_file} definitions REGEX "^def check_")
  foreach(definition IN LISTS definitions)
    string(REGEX MATCH "check_[a-z0-9_]+" check "${definition}")
    slicer_add_python_test(
      SCRIPT run.py
      SCRIPT_ARGS ${module}.${check}
      TESTNAME_PREFIX ${check}_
      SLICER_ARGS --additional-module-paths ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}
      )
  endforeach()
endforeach()
