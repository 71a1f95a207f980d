#include "support/layout.hpp"

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

namespace tools::layout {
namespace {

fs::path part(const fs::path& relative) {
  fs::path path = prefix() / relative;
  if (!fs::exists(path)) fail("this installation of Whittle is incomplete: {} is missing", path.string());
  return path;
}

}  // namespace

fs::path prefix() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

fs::path command(std::string_view name) { return part(fs::path("bin") / name); }
fs::path helper(std::string_view name) { return part(fs::path("lib/whittle") / name); }
fs::path collector() { return helper("libcc_collector.so"); }
fs::path full_package(bool stands_in) { return helper(stands_in ? "full-onnxruntime" : "full"); }
fs::path instrumented_package(bool stands_in) {
  return helper(stands_in ? "instrumented-onnxruntime" : "instrumented");
}
fs::path sources() { return part("share/whittle/src"); }

fs::path cache() {
  if (const std::string folder = environment_variable("WHITTLE_CACHE"); !folder.empty()) {
    return fs::absolute(folder);
  }
  if (const std::string folder = environment_variable("XDG_CACHE_HOME"); !folder.empty()) {
    return fs::absolute(folder) / "whittle";
  }
  if (const std::string home = environment_variable("HOME"); !home.empty()) {
    return fs::absolute(home) / ".cache/whittle";
  }
  fail("there is no home folder for a cache: set WHITTLE_CACHE to a folder");
}

}  // namespace tools::layout
