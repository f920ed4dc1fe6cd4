set(MODULE_NAME PCFlowFilter)

# `python -m Testing.cmake_lists` rewrites both lists.
set(MODULE_PYTHON_SCRIPTS
  PCFlowFilter.py
  PCFlowFilterLib/__init__.py
  PCFlowFilterLib/filter_panel.py
  PCFlowFilterLib/logic.py
  PCFlowFilterLib/scan_tab.py
  PCFlowFilterLib/self_test.py
  PCFlowFilterLib/settings_form.py
  PCFlowFilterLib/volume_tab.py
  )

set(MODULE_PYTHON_RESOURCES
  Resources/Icons/PCFlowFilter.svg
  Resources/UI/PCFlowFilter.ui
  )

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
