# cmake -DOPS=<the ops folder> -DOUT=<folder> -P ListOperators.cmake
# Writes the one list of operators from the WHITTLE_OPERATOR lines of the families. Files that would not
# change are left alone.
cmake_minimum_required(VERSION 3.22)

string(REGEX REPLACE "([][*?])" "[\\1]" pattern "${OPS}")
file(GLOB families "${pattern}/*.cpp")
set(operators "")
set(domains "")
foreach(path IN LISTS families)
  cmake_path(GET path STEM family)
  string(APPEND domains "#include CC_DOMAIN(ops_${family})\n")
  file(STRINGS "${path}" lines REGEX "^WHITTLE_OPERATOR")
  foreach(line IN LISTS lines)
    string(REPLACE "WHITTLE_OPERATOR(" "WHITTLE_OPERATOR_IN(onnx, " line "${line}")
    if(NOT line MATCHES "^WHITTLE_OPERATOR_IN\\(([a-z]+, [A-Za-z0-9]+, [0-9]+, \"[^\"]+\")\\)")
      message(FATAL_ERROR "${path}: cannot read '${line}'")
    endif()
    string(APPEND operators "OPERATOR(ops_${family}, ${CMAKE_MATCH_1})\n")
  endforeach()
endforeach()

file(CONFIGURE OUTPUT "${OUT}/operators.inc" CONTENT "@operators@" @ONLY)
file(CONFIGURE OUTPUT "${OUT}/operator_domains.inc" CONTENT "@domains@" @ONLY)
file(TOUCH "${OUT}/operators.stamp")
