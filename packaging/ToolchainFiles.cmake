# Lays out, in the build tree and in the install prefix, what other builds use: the CMake package and the
# sources. The sources keep their relative places, so they work as they do in a checkout.
include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/WhittleTools)
configure_file(cmake_modules/WhittleToolsConfig.cmake ${package_folder}/WhittleToolsConfig.cmake COPYONLY)
write_basic_package_version_file(${package_folder}/WhittleToolsConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(DIRECTORY "${PROJECT_BINARY_DIR}/${package_folder}" DESTINATION lib/cmake)
if(SKBUILD_DATA_DIR)
  install(FILES packaging/WhittleToolsFromPip.cmake DESTINATION "${SKBUILD_DATA_DIR}/${package_folder}"
    RENAME WhittleToolsConfig.cmake)
  install(FILES "${PROJECT_BINARY_DIR}/${package_folder}/WhittleToolsConfigVersion.cmake"
    DESTINATION "${SKBUILD_DATA_DIR}/${package_folder}")
endif()

set(sources share/whittle/src)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${sources}/tools/commands" "${PROJECT_BINARY_DIR}/${sources}/tools/lib")
foreach(folder cmake_modules itt_stubs js python runtime tools/commands/cc-codegen tools/lib/codegen
    tools/lib/runner tools/lib/stats tools/lib/values)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/${sources}/${folder}" SYMBOLIC)
  install(DIRECTORY ${folder}/ DESTINATION ${sources}/${folder} MESSAGE_NEVER
    PATTERN ".*" EXCLUDE PATTERN "__pycache__" EXCLUDE)
endforeach()

# With these, a machine that installs the toolchain needs no more than a compiler and CMake.
find_path(WHITTLE_HIGHWAY_DIR hwy/highway.h REQUIRED)
install(DIRECTORY "${WHITTLE_HIGHWAY_DIR}/hwy" DESTINATION ${sources}/highway MESSAGE_NEVER
  PATTERN contrib/image EXCLUDE PATTERN contrib/sort EXCLUDE PATTERN tests EXCLUDE)
if(SKBUILD AND TARGET tools_annotate)
  get_target_property(clang_resources tools_annotate CLANG_RESOURCES)
  install(DIRECTORY "${clang_resources}/include/" DESTINATION lib/whittle/clang/include MESSAGE_NEVER)
endif()

# The commands hold code of these libraries, so their notices go wherever the commands do.
foreach(library libcli11-dev libfmt-dev libhwy-dev libprotozero-dev libxtensor-dev llvm-19-dev nlohmann-json3-dev xtl-dev)
  file(REAL_PATH /usr/share/doc/${library}/copyright notice)
  install(FILES "${notice}" DESTINATION share/doc/whittle-tools/third-party RENAME ${library}.txt OPTIONAL)
endforeach()
if(SKBUILD)
  install(SCRIPT packaging/NoticesOfLibraries.cmake)
endif()
