# Adds the operator families of ops/ to a target, and the table that lists their operators.
function(whittle_add_operators target)
  cc_impl_escape_glob("${PROJECT_SOURCE_DIR}/ops" ops)
  file(GLOB families CONFIGURE_DEPENDS "${ops}/*.cpp")
  foreach(family IN LISTS families)
    cmake_path(GET family STEM name)
    cc_gated_sources(${target} DOMAIN ops_${name} SOURCES "${family}")
  endforeach()

  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ListOperators.cmake")
  set(lists "${WHITTLE_GENERATED}/operators.inc" "${WHITTLE_GENERATED}/operator_domains.inc")
  add_custom_command(OUTPUT "${WHITTLE_GENERATED}/operators.stamp" BYPRODUCTS ${lists}
    COMMAND "${CMAKE_COMMAND}" "-DOPS=${PROJECT_SOURCE_DIR}/ops" "-DOUT=${WHITTLE_GENERATED}" -P "${script}"
    DEPENDS ${families} "${script}" COMMENT "Listing operators" VERBATIM)
  add_custom_target(whittle_operator_list DEPENDS "${WHITTLE_GENERATED}/operators.stamp")
  add_dependencies(${target} whittle_operator_list)
endfunction()
