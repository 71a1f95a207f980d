# Each folder here, at any depth, is picked up by what it holds: a CMakeLists.txt for GoogleTest, test_*.py for pytest.
find_package(GTest REQUIRED)
include(GoogleTest)
include(../cmake_modules/impl/ScanSources.cmake)
cc_impl_escape_glob("${CMAKE_CURRENT_SOURCE_DIR}" here)

# whittle_add_gtest(NAME SOURCES file... [LIBRARIES target...])
function(whittle_add_gtest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS gtest ENVIRONMENT "WHITTLE_BUILD_DIR=${PROJECT_BINARY_DIR}")
endfunction()

file(GLOB_RECURSE gtest_lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "${here}/*/CMakeLists.txt")
# Those under projects/ belong to the users that tests play.
list(FILTER gtest_lists EXCLUDE REGEX "/projects/")
foreach(list_file IN LISTS gtest_lists)
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

find_program(Python3_EXECUTABLE python3 DOC "The Python that runs pytest")
file(GLOB_RECURSE pytest_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "${here}/test_*.py")
list(TRANSFORM pytest_files REPLACE "/[^/]*$" "" OUTPUT_VARIABLE pytest_folders)
list(REMOVE_DUPLICATES pytest_folders)
foreach(folder IN LISTS pytest_folders)
  string(REPLACE "/" "." name "pytest.${folder}")
  # pytest fails if it finds no test in the folder.
  add_test(NAME ${name} COMMAND "${Python3_EXECUTABLE}" -m pytest --durations=8 tests/${folder}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS pytest TIMEOUT 3600 ENVIRONMENT "WHITTLE_BUILD_DIR=${PROJECT_BINARY_DIR}")
endforeach()
# The longest start first, so that no core is idle at the end.
set_tests_properties(pytest.runtime.sanitizers pytest.tools.toolchain pytest.tools.release PROPERTIES COST 1000)
