# Links the WebAssembly module, and installs it with the JavaScript around it as an npm package in js/.
function(whittle_package_for_web objects)
  if(NOT WHITTLE_NAME STREQUAL "whittle" OR WHITTLE_UNWIND_TABLES)
    message(FATAL_ERROR "A package for the web takes no --name or --unwind-tables: modules never clash, and have stack traces.")
  endif()
  find_program(WHITTLE_WASM_OPT wasm-opt NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  file(REAL_PATH "${PROJECT_SOURCE_DIR}/../js" js)
  set(scripts "${js}/whittle.mjs" "${js}/whittle.d.ts")

  # Only what the script calls is exported, so that the rest of the C API falls away.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${js}/whittle.mjs")
  file(READ "${js}/whittle.mjs" script)
  string(REGEX MATCHALL "api\\.[a-z_]+\\(" exports "${script}")
  list(TRANSFORM exports REPLACE "api\\.([a-z_]+)\\(" "LINKER:--export=\\1")

  if(WHITTLE_WEB_THREADS)
    list(TRANSFORM exports REPLACE "=(malloc|free)$" "=__wrap_\\1")
  endif()

  add_executable(whittle ${objects})
  set_target_properties(whittle PROPERTIES LINKER_LANGUAGE C SUFFIX .wasm RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  # With the stack first, an overflow traps instead of overwriting data. The last option keeps Clang from running
  # wasm-opt itself.
  target_link_options(whittle PRIVATE ${exports} -nostartfiles
    LINKER:--no-entry,--gc-sections,--stack-first,-z,stack-size=1048576,--max-memory=4294967296 -O0)
  # See platform/wasm_text.cpp. Without the export, each call would run the library's constructors and destructors.
  target_link_options(whittle PRIVATE LINKER:--wrap=vsnprintf,--wrap=strtoull,--export=__wasm_call_ctors)
  if(WHITTLE_WEB_THREADS)
    # js/threads.mjs makes a memory of this size. Debian's C library is not marked as fit for threads.
    target_link_options(whittle PRIVATE
      LINKER:--shared-memory,--import-memory,--export-memory,--initial-memory=2097152,--no-check-features
      LINKER:--export=__stack_pointer,--wrap=malloc,--wrap=calloc,--wrap=posix_memalign,--wrap=free)
    list(APPEND scripts "${js}/threads.mjs")
  endif()

  # The first result keeps the functions' names, for cc-size and for reading stack traces.
  set(named "${PROJECT_BINARY_DIR}/lib/whittle.wasm.debug")
  set(stripped "${PROJECT_BINARY_DIR}/lib/stripped.wasm")
  set(features --enable-simd --enable-bulk-memory --enable-nontrapping-float-to-int --enable-sign-ext
    --enable-mutable-globals --enable-threads)
  add_custom_command(OUTPUT "${named}" "${stripped}"
    COMMAND "${WHITTLE_WASM_OPT}" ${features} --strip-dwarf -Os -g $<TARGET_FILE:whittle> -o "${named}"
    COMMAND "${CMAKE_STRIP}" --strip-all "${named}" -o "${stripped}"
    DEPENDS whittle COMMENT "Optimizing the module" VERBATIM)
  add_custom_target(whittle_module ALL DEPENDS "${stripped}")

  configure_file("${js}/package.json.in" package.json @ONLY)
  install(FILES ${scripts} "${PROJECT_BINARY_DIR}/package.json" DESTINATION js)
  install(FILES "${stripped}" DESTINATION js RENAME whittle.wasm)
  install(FILES "${named}" DESTINATION lib/debug)
  install(FILES "${js}/THIRD-PARTY-NOTICES.txt" DESTINATION share/doc/whittle RENAME THIRD-PARTY-NOTICES-WEB.txt)
endfunction()
