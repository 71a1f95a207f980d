# Links the libraries and installs them with their headers and the files for CMake and pkg-config.
include(CMakePackageConfigHelpers)

# The runtime uses no part of the C++ library that is not in a header; linking as C keeps it that way.
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")

if(WHITTLE_USES_ZIG)
  # It knows fewer options after -Xlinker.
  set(CMAKE_C_LINKER_WRAPPER_FLAG -Wl,)
  set(CMAKE_C_LINKER_WRAPPER_FLAG_SEP ,)
endif()

# One object with only the API global: it needs no whole-archive flag and cannot clash with its host. It keeps its
# symbols, line tables and frame information, which reach no stripped program.
function(whittle_add_archive archive objects)
  list(TRANSFORM WHITTLE_FUNCTIONS PREPEND "-Wl,-u,${WHITTLE_NAME}_" OUTPUT_VARIABLE roots)
  set(globals "--keep-global-symbol=${WHITTLE_NAME}_*")
  foreach(symbol IN LISTS WHITTLE_OTHER_EXPORTS)
    list(APPEND roots -Wl,-u,${symbol})
    list(APPEND globals --keep-global-symbol=${symbol})
  endforeach()
  # Of the user's flags, only those that choose the target suit a partial link.
  string(REGEX MATCHALL " (-m(32|64|x32|abi=[^ ]+)|--target=[^ ]+|-target [^ ]+|-B[^ ]+|--gcc-toolchain=[^ ]+)"
    target_flags " ${CMAKE_C_FLAGS}")
  list(JOIN target_flags "" target_flags)
  separate_arguments(arguments UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1} ${target_flags}")
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
    list(APPEND arguments "${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET}")
  endif()
  if(CMAKE_SYSROOT)
    list(APPEND arguments "--sysroot=${CMAKE_SYSROOT}")
  endif()
  set(link "${CMAKE_C_COMPILER}" ${arguments} -nostdlib)
  set(options -Wl,--gc-sections,--force-group-allocation,--build-id=none ${roots})
  if(WHITTLE_USES_ZIG)
    # Its driver passes no options on to a partial link.
    set(link "${CMAKE_LINKER}")
    string(REGEX REPLACE "(-Wl)?," ";" options "${options}")
  endif()
  add_custom_command(OUTPUT "${archive}"
    COMMAND ${link} -r ${options} ${objects} -o whittle.o
    COMMAND "${CMAKE_OBJCOPY}" --wildcard ${globals} whittle.o
    COMMAND "${CMAKE_COMMAND}" -E rm -f "${archive}"
    COMMAND "${CMAKE_AR}" qcsD "${archive}" whittle.o
    DEPENDS ${ARGN} ${objects} COMMENT "Linking the static library" COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(whittle_archive ALL DEPENDS "${archive}")
endfunction()

# For find_package(`package`) and for pkg-config's `module`.
function(whittle_install_finders package module)
  set(file lib/lib${WHITTLE_NAME}${CMAKE_SHARED_LIBRARY_SUFFIX})
  set(link_property "IMPORTED_SONAME lib${WHITTLE_NAME}.so")
  if(WIN32)
    get_target_property(name whittle OUTPUT_NAME)
    set(file bin/${name}.dll)
    set(link_property "IMPORTED_IMPLIB \"\${_whittle_prefix}/lib/lib${WHITTLE_NAME}.dll.a\"")
  elseif(APPLE)
    set(link_property "IMPORTED_SONAME @rpath/lib${WHITTLE_NAME}.dylib")
  elseif(WHITTLE_STAND_IN)
    set(link_property "IMPORTED_SONAME libonnxruntime.so.1")
  endif()
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/WhittleConfig.cmake.in" ${package}Config.cmake @ONLY)
  write_basic_package_version_file(${package}ConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES "${PROJECT_BINARY_DIR}/${package}Config.cmake" "${PROJECT_BINARY_DIR}/${package}ConfigVersion.cmake"
    DESTINATION lib/cmake/${package})
  install(FILES "${PROJECT_BINARY_DIR}/whittle.pc" DESTINATION lib/pkgconfig RENAME ${module}.pc)
endfunction()

# Linux and Android.
function(whittle_link_for_elf objects)
  file(CONFIGURE OUTPUT "${WHITTLE_GENERATED}/exports.map" CONTENT "{ global: ${WHITTLE_NAME}_*; Ort*; local: *; };\n")
  # Relative to the folder that the linker runs in, since a comma in a path would split the option.
  set(exports generated/exports.map)
  if(CMAKE_GENERATOR MATCHES "Ninja")
    file(RELATIVE_PATH exports "${CMAKE_BINARY_DIR}" "${WHITTLE_GENERATED}/exports.map")
  endif()
  # Flags that are given as libraries come after all others.
  target_link_libraries(whittle PRIVATE m ${CMAKE_DL_LIBS} -pthread -O2 ${WHITTLE_EXACT_MATH})
  # -Bsymbolic keeps the library's calls to its own API from reaching another package in the process.
  target_link_options(whittle PRIVATE LINKER:--gc-sections,--build-id,-z,now,-Bsymbolic
    "LINKER:--version-script=${exports}" $<$<NOT:$<BOOL:${WHITTLE_USES_ZIG}>>:LINKER:--as-needed,-z,noseparate-code>)
  if(ANDROID)
    # Newer devices have pages of 16 KB, and load no library that is aligned for less.
    target_link_options(whittle PRIVATE LINKER:-z,max-page-size=16384)
  elseif(NOT WHITTLE_USES_ZIG AND NOT "${CMAKE_CXX_FLAGS} ${CMAKE_SHARED_LINKER_FLAGS}" MATCHES "-fsanitize|-fprofile|coverage|-pg")
    # The start files only serve static constructors and exit handlers, which the runtime has none of, unless a
    # sanitizer or a profiler adds them.
    target_link_options(whittle PRIVATE -nostartfiles)
    if(NOT WHITTLE_UNWIND_TABLES)
      target_link_options(whittle PRIVATE LINKER:--no-eh-frame-hdr)
    endif()
  endif()
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(whittle PRIVATE LINKER:--no-undefined)
  endif()

  set(archive "${PROJECT_BINARY_DIR}/lib/lib${WHITTLE_NAME}.a")
  whittle_add_archive("${archive}" "${objects}" ${ARGN})
  install(FILES "${archive}" DESTINATION lib)
  if(WHITTLE_STAND_IN)
    whittle_install_stand_in()
  endif()
endfunction()

function(whittle_link_for_windows)
  list(TRANSFORM WHITTLE_FUNCTIONS PREPEND "${WHITTLE_NAME}_" OUTPUT_VARIABLE exports)
  list(APPEND exports ${WHITTLE_OTHER_EXPORTS})
  list(JOIN exports "\n" exports)
  file(CONFIGURE OUTPUT "${WHITTLE_GENERATED}/exports.def" CONTENT "EXPORTS\n${exports}\n")
  target_sources(whittle PRIVATE "${WHITTLE_GENERATED}/exports.def")
  set_target_properties(whittle PROPERTIES PREFIX "" ARCHIVE_OUTPUT_NAME ${WHITTLE_NAME})
  if(WHITTLE_STAND_IN)
    set_target_properties(whittle PROPERTIES OUTPUT_NAME onnxruntime)
  endif()
  target_link_libraries(whittle PRIVATE bcrypt synchronization -O2 ${WHITTLE_EXACT_MATH})
  target_link_options(whittle PRIVATE -static LINKER:--gc-sections,--no-insert-timestamp)
endfunction()

function(whittle_link_for_apple)
  set_target_properties(whittle PROPERTIES MACOSX_RPATH ON INSTALL_NAME_DIR @rpath BUILD_WITH_INSTALL_NAME_DIR ON)
  if(NOT WHITTLE_USES_ZIG)
    target_link_libraries(whittle PRIVATE -O2 ${WHITTLE_EXACT_MATH})
    target_link_options(whittle PRIVATE LINKER:-dead_strip)
  endif()
endfunction()

if(APPLE AND WHITTLE_USES_ZIG)
  # Stripping damages what zig's own linker writes. So LLVM's links, against zig's list of the system's symbols.
  find_program(WHITTLE_APPLE_LINKER NAMES ld64.lld-19 ld64.lld REQUIRED)
  execute_process(COMMAND "${WHITTLE_ZIG}" env OUTPUT_VARIABLE zig_folders COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "lib_dir[\" =:]+([^\"]+)" found "${zig_folders}")
  string(JOIN " " CMAKE_C_CREATE_SHARED_LIBRARY "\"${WHITTLE_APPLE_LINKER}\"" -dylib -arch arm64 -dead_strip
    -platform_version macos 11.0 11.0 -install_name @rpath/<TARGET_SONAME> -o <TARGET> <OBJECTS>
    "\"${CMAKE_MATCH_1}/libc/darwin/libSystem.tbd\"")
endif()

function(whittle_package)
  set(objects "")
  foreach(target IN LISTS ARGN)
    list(APPEND objects "$<TARGET_OBJECTS:${target}>")
  endforeach()
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/notices/" DESTINATION share/doc/whittle)
  if(WHITTLE_FOR_WEB)
    whittle_package_for_web("${objects}")
    return()
  endif()

  set(name ${WHITTLE_NAME})
  set(lib "${PROJECT_BINARY_DIR}/lib")
  add_library(whittle SHARED ${objects})
  set_target_properties(whittle PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY "${lib}" RUNTIME_OUTPUT_DIRECTORY "${lib}" ARCHIVE_OUTPUT_DIRECTORY "${lib}")
  set(folder lib)
  set(strip_options "")
  if(WIN32)
    whittle_link_for_windows()
    set(folder bin)
  elseif(APPLE)
    whittle_link_for_apple()
    set(strip_options -x)
  else()
    whittle_link_for_elf("${objects}" ${ARGN})
  endif()
  if(WIN32 OR APPLE)
    # cc-size takes the symbols from this copy.
    install(FILES $<TARGET_FILE:whittle> DESTINATION lib/debug RENAME $<TARGET_FILE_NAME:whittle>.debug)
  endif()

  install(TARGETS whittle LIBRARY DESTINATION lib RUNTIME DESTINATION bin ARCHIVE DESTINATION lib)
  if(CMAKE_STRIP)
    # Without the variable, stripping would write the time into a DLL.
    install(CODE "set(ENV{SOURCE_DATE_EPOCH} 0)\nexecute_process(COMMAND [[${CMAKE_STRIP}]] ${strip_options}
      \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:whittle>\" COMMAND_ERROR_IS_FATAL ANY)")
  endif()
  install(DIRECTORY "${WHITTLE_HEADERS}/" DESTINATION include)
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/whittle.pc.in" whittle.pc @ONLY)
  whittle_install_finders(Whittle whittle)
  if(NOT name STREQUAL "whittle")
    whittle_install_finders(${name} ${name})
  endif()
endfunction()
