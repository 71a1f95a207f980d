# Runs while a project is installed. A public header with gates needs the gate headers, which its users do not
# have, so they are put beside it. The code of such a header is compiled into its users, and keeps every gate there.
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

function(cc_impl_mend_headers project)
  set(headers ${CMAKE_INSTALL_MANIFEST_FILES})
  list(FILTER headers INCLUDE REGEX "\\.(h|hh|hpp|hxx|H|inc|inl|ipp|tpp|def|cuh)$|/[^./]+$")
  # Sources that a package carries for others to build are not its headers.
  list(FILTER headers EXCLUDE REGEX "/share/(.*/)?src/")
  set(own "${project}_gates")
  set(gate_header "#([ \t]*)include[ \t]*[<\"]cc/(gates\\.h(pp)?)[>\"]")
  set(domain_header "#([ \t]*)include[ \t]+CC_DOMAIN[ \t]*\\([ \t]*([A-Za-z0-9_]+)[ \t]*\\)")
  foreach(header IN LISTS headers)
    set(file "$ENV{DESTDIR}${header}")
    # A name without an ending is a header only in a folder of headers.
    if(NOT EXISTS "${file}" OR IS_DIRECTORY "${file}" OR NOT header MATCHES "\\.[^/]+$|/include/")
      continue()
    endif()
    file(STRINGS "${file}" includes REGEX "^[ \t]*(${gate_header}|${domain_header})")
    if(NOT includes)
      continue()
    endif()
    cmake_path(REPLACE_FILENAME header ${own} OUTPUT_VARIABLE folder)
    set(stubs "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../itt_stubs/include/cc")
    file(COPY "${stubs}/gates.h" "${stubs}/gates.hpp" DESTINATION "$ENV{DESTDIR}${folder}" NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${folder}/gates.h" "${folder}/gates.hpp")
    foreach(line IN LISTS includes)
      if(line MATCHES "${domain_header}")
        set(domain ${CMAKE_MATCH_2})
        file(WRITE "$ENV{DESTDIR}${folder}/domain_${domain}.h"
          "/* In a program that has gates of its own, those of this domain are all kept. */\n"
          "#ifndef CC_IMPL_KEPT_${domain}\n#define CC_IMPL_KEPT_${domain} \"*\"\n"
          "#if defined(__cplusplus) && __cplusplus >= 201703L\n"
          "inline constexpr char cc_impl_all_of_${domain}[] = \"*\";\n"
          "#define cc_impl_kept_${domain} cc_impl_all_of_${domain}\n#endif\n#endif\n")
        list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${folder}/domain_${domain}.h")
      endif()
    endforeach()
    file(READ "${file}" text)
    string(REGEX REPLACE "${gate_header}" "#\\1include \"${own}/\\2\"" text "${text}")
    string(REGEX REPLACE "${domain_header}" "#\\1include \"${own}/domain_\\2.h\"" text "${text}")
    # It may be a link into the sources, or read-only.
    file(REMOVE "${file}")
    file(WRITE "${file}" "${text}")
  endforeach()
  list(REMOVE_DUPLICATES CMAKE_INSTALL_MANIFEST_FILES)
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()

cmake_policy(POP)
