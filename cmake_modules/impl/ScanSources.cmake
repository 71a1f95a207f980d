# Finds a project's gate domains and the hash that identifies its sources. The whole source folder is read,
# not the targets' file lists, so that the hash is the same for every architecture and option.

# Turns a path into a glob that matches only itself.
function(cc_impl_escape_glob path out)
  string(REGEX REPLACE "([[*?])" "[\\1]" escaped "${path}")
  set(${out} "${escaped}" PARENT_SCOPE)
endfunction()

# Lists sources relative to `root`, skipping hidden files, build folders, packages and annotated copies.
function(cc_impl_list_sources root out)
  set(sources "")
  set(folders "/")
  while(NOT folders STREQUAL "")
    list(POP_BACK folders folder)
    cc_impl_escape_glob("${root}${folder}" pattern)
    file(GLOB entries RELATIVE "${root}" "${pattern}*")
    list(FILTER entries EXCLUDE REGEX
      "(^|/)(\\.[^/]*|CMakeFiles|cc_generated|cmake_install\\.cmake|CTestTestfile\\.cmake)$")
    foreach(entry IN LISTS entries)
      set(path "${root}/${entry}")
      if(NOT IS_DIRECTORY "${path}")
        if(EXISTS "${path}" AND entry MATCHES
            "(\\.(c|cc|cpp|cxx|C|h|hh|hpp|hxx|inc|inl|ipp|tpp|def|in|s|S|cmake)|CMakeLists\\.txt)$")
          list(APPEND sources "${entry}")
        endif()
      elseif(NOT IS_SYMLINK "${path}" AND NOT path STREQUAL CMAKE_BINARY_DIR
          AND NOT EXISTS "${path}/CMakeCache.txt" AND NOT EXISTS "${path}/share/whittle/manifest.json"
          AND NOT EXISTS "${path}/whittle-gates.json")
        list(APPEND folders "/${entry}/")
      endif()
    endforeach()
  endwhile()
  list(SORT sources)
  set(${out} "${sources}" PARENT_SCOPE)
endfunction()

function(cc_impl_scan_sources root out_hash out_domains)
  cc_impl_list_sources("${root}" sources)
  set(digests "")
  set(domains "")
  set(declaration "^[^#/*]*#[ \t]*include[ \t]+CC_DOMAIN[ \t]*\\([ \t]*([A-Za-z0-9_]+)[ \t]*\\)")
  foreach(source IN LISTS sources)
    file(SHA256 "${root}/${source}" digest)
    string(APPEND digests "${digest} ${source}\n")
    file(STRINGS "${root}/${source}" lines REGEX "${declaration}")
    string(REGEX MATCHALL "CC_DOMAIN[ \t]*\\([ \t]*[A-Za-z0-9_]+" found "${lines}")
    list(APPEND domains ${found})
    # cc-build configures on every run, so only other builds need to reconfigure when a source changes.
    if(NOT CC_IMPL_DRIVER)
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${root}/${source}")
    endif()
  endforeach()
  list(TRANSFORM domains REPLACE "^.*[( \t]" "")
  list(REMOVE_DUPLICATES domains)
  list(SORT domains)
  string(SHA256 hash "${digests}")
  string(SUBSTRING "${hash}" 0 16 hash)
  set(${out_hash} ${hash} PARENT_SCOPE)
  set(${out_domains} "${domains}" PARENT_SCOPE)
endfunction()
