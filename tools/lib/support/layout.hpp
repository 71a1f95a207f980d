// Where the toolchain's parts are. All is found from the running program, so an installation can be moved,
// and the build tree has the same layout.
#pragma once

#include <filesystem>
#include <string_view>

namespace tools::layout {

// The parent of the folder that holds this program.
std::filesystem::path prefix();

// Each of these throws Error if the part is missing.
std::filesystem::path command(std::string_view name);  // bin/NAME
std::filesystem::path helper(std::string_view name);   // lib/whittle/NAME
std::filesystem::path collector();                     // lib/whittle/libcc_collector.so
// lib/whittle/full and lib/whittle/instrumented, or those beside them that stand in for onnxruntime.
std::filesystem::path full_package(bool stands_in = false);
std::filesystem::path instrumented_package(bool stands_in = false);
std::filesystem::path sources();  // share/whittle/src, which holds runtime/

// $WHITTLE_CACHE, else $XDG_CACHE_HOME/whittle, else ~/.cache/whittle. It may not exist yet.
std::filesystem::path cache();

}  // namespace tools::layout
