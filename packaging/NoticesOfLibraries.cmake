# Runs while installing. scripts/wheel adds the shared libraries that the commands load, so their notices go along.
file(GLOB commands "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/*")
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${commands} RESOLVED_DEPENDENCIES_VAR libraries UNRESOLVED_DEPENDENCIES_VAR others
  CONFLICTING_DEPENDENCIES_PREFIX twice PRE_EXCLUDE_REGEXES "^(ld-|libc\\.|libm\\.|libgcc_s|libstdc)")
foreach(library IN LISTS libraries)
  file(REAL_PATH "${library}" library)
  cmake_path(GET library FILENAME name)
  execute_process(COMMAND dpkg-query --search "*/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:,]+" package "${owner}")
  if(EXISTS "/usr/share/doc/${package}/copyright")
    file(REAL_PATH "/usr/share/doc/${package}/copyright" notice)
    file(INSTALL "${notice}" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/doc/whittle-tools/third-party" RENAME ${package}.txt)
  endif()
endforeach()
