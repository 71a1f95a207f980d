# A product that builds its own runtime, and holds all that it ships to a size.
#
#   cmake -B build -DCMAKE_PREFIX_PATH="$(cc-build --print-prefix)"
#   cmake --build build && build/sketch ../shapes/shapes.onnx < drawing.txt
#   cmake --build build --target accept-size   # once, and whenever growth is wanted
#   cmake --build build --target check-size
cmake_minimum_required(VERSION 3.22)
project(sketch LANGUAGES CXX)

set(SKETCH_MODEL "${PROJECT_SOURCE_DIR}/../shapes/shapes.onnx" CACHE FILEPATH "A classifier of 28 x 28 pictures")

find_package(WhittleTools REQUIRED)
whittle_add_runtime(runtime MODELS "${SKETCH_MODEL}" STATIC)

add_executable(sketch sketch.cpp)
target_compile_features(sketch PRIVATE cxx_std_17)
target_compile_options(sketch PRIVATE -g1)  # so that reports name sources; installing strips it
target_link_libraries(sketch PRIVATE runtime)

install(TARGETS sketch)
install(FILES "${SKETCH_MODEL}" DESTINATION share/sketch RENAME model.onnx)

set(stage
  COMMAND "${CMAKE_COMMAND}" -E rm -rf dist
  COMMAND "${CMAKE_COMMAND}" --install . --config $<CONFIG> --prefix dist --strip)
set(measure dist --debug $<TARGET_FILE:sketch> --baseline "${PROJECT_SOURCE_DIR}/size.json")
add_custom_target(check-size ${stage} COMMAND WhittleTools::cc-size ${measure} --max-growth 1% --html size.html VERBATIM)
add_custom_target(accept-size ${stage} COMMAND WhittleTools::cc-size ${measure} --update-baseline VERBATIM)
