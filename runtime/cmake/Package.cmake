# Links the two libraries and installs them with their headers and the files for CMake and pkg-config.
include(CMakePackageConfigHelpers)

# The runtime uses no part of the C++ library that is not in a header; linking as C keeps it that way.
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")

function(whittle_package)
  set(objects "")
  foreach(target IN LISTS ARGN)
    list(APPEND objects "$<TARGET_OBJECTS:${target}>")
  endforeach()
  set(lib "${PROJECT_BINARY_DIR}/lib")

  set(header "${PROJECT_SOURCE_DIR}/include/whittle/whittle.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  file(READ "${header}" declarations)
  string(REGEX MATCHALL "\nWHITTLE_API [^(]+" functions "${declarations}")
  list(TRANSFORM functions REPLACE ".* " "")
  file(CONFIGURE OUTPUT "${WHITTLE_GENERATED}/exports.map" CONTENT "{ global: whittle_*; local: *; };\n")

  # Relative to the folder that the linker runs in, since a comma in a path would split the option.
  set(exports generated/exports.map)
  if(CMAKE_GENERATOR MATCHES "Ninja")
    file(RELATIVE_PATH exports "${CMAKE_BINARY_DIR}" "${WHITTLE_GENERATED}/exports.map")
  endif()

  add_library(whittle SHARED ${objects})
  set_target_properties(whittle PROPERTIES LINKER_LANGUAGE C LIBRARY_OUTPUT_DIRECTORY "${lib}")
  # Flags that are given as libraries come after all others.
  target_link_libraries(whittle PRIVATE m ${CMAKE_DL_LIBS} -pthread -O2 ${WHITTLE_EXACT_MATH})
  target_link_options(whittle PRIVATE LINKER:--gc-sections,--as-needed,--build-id,-z,now,-z,noseparate-code
    "LINKER:--version-script=${exports}")
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(whittle PRIVATE LINKER:--no-undefined)
  endif()

  # One object with only the API global: it needs no whole-archive flag and cannot clash with its host.
  list(TRANSFORM functions PREPEND "-Wl,--require-defined=" OUTPUT_VARIABLE roots)
  separate_arguments(compiler_arguments UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1}")
  add_custom_command(OUTPUT "${lib}/libwhittle.a"
    COMMAND "${CMAKE_C_COMPILER}" ${compiler_arguments} -r -nostdlib -Wl,--gc-sections,--force-group-allocation
      ${roots} ${objects} -o whittle.o
    COMMAND "${CMAKE_OBJCOPY}" --wildcard "--keep-global-symbol=whittle_*" whittle.o
    COMMAND "${CMAKE_OBJCOPY}" --strip-unneeded whittle.o
    COMMAND "${CMAKE_COMMAND}" -E rm -f "${lib}/libwhittle.a"
    COMMAND "${CMAKE_AR}" qcsD "${lib}/libwhittle.a" whittle.o
    DEPENDS ${ARGN} ${objects} COMMENT "Linking lib/libwhittle.a" COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(whittle_archive ALL DEPENDS "${lib}/libwhittle.a")

  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/whittle.pc.in" whittle.pc @ONLY)
  write_basic_package_version_file(WhittleConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(TARGETS whittle LIBRARY DESTINATION lib)
  if(CMAKE_STRIP)
    install(CODE "execute_process(COMMAND [[${CMAKE_STRIP}]]
      \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/libwhittle.so\" COMMAND_ERROR_IS_FATAL ANY)")
  endif()
  install(FILES "${lib}/libwhittle.a" DESTINATION lib)
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/" DESTINATION include)
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/notices/" DESTINATION share/doc/whittle)
  install(FILES "${PROJECT_BINARY_DIR}/whittle.pc" DESTINATION lib/pkgconfig)
  install(FILES "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/WhittleConfig.cmake"
    "${PROJECT_BINARY_DIR}/WhittleConfigVersion.cmake" DESTINATION lib/cmake/Whittle)
endfunction()
