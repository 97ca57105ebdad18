placentaseg_collect(MODULE PlacentaSegModule/*)
slicerMacroBuildScriptedModule(
  NAME PlacentaSeg
  SCRIPTS PlacentaSeg.py ${MODULE_SCRIPTS}
  RESOURCES ${MODULE_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT PlacentaSeg.py)
endif()
