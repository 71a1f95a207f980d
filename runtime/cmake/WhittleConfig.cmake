# Defines Whittle::whittle (shared) and Whittle::whittle_static.
if(TARGET Whittle::whittle)
  return()
endif()
get_filename_component(_whittle_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(Whittle::whittle SHARED IMPORTED)
set_target_properties(Whittle::whittle PROPERTIES
  IMPORTED_LOCATION "${_whittle_prefix}/lib/libwhittle.so"
  IMPORTED_SONAME libwhittle.so
  INTERFACE_INCLUDE_DIRECTORIES "${_whittle_prefix}/include")

add_library(Whittle::whittle_static STATIC IMPORTED)
set_target_properties(Whittle::whittle_static PROPERTIES
  IMPORTED_LOCATION "${_whittle_prefix}/lib/libwhittle.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_whittle_prefix}/include"
  INTERFACE_LINK_LIBRARIES "m;-pthread")
unset(_whittle_prefix)
