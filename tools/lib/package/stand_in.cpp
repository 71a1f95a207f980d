#include "package/stand_in.hpp"

#include "package/environment.hpp"
#include "package/onnxruntime_names.h"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// Records as in redirect.c. The Python module adds P, with the real module's folder.
constexpr const char* kLog = "stand-in";
constexpr const char* kPythonPackage = "onnxruntime for Python";

uint64_t bytes_of_module(const fs::path& folder) {
  uint64_t bytes = 0;
  for (const fs::path& name : files_under(folder)) {
    if (name.extension() != ".pyc" && !fs::is_symlink(folder / name)) bytes += fs::file_size(folder / name);
  }
  return bytes;
}

// The file that the loader finds under this name for a program or library that is linked with it.
fs::path linked_file(const std::string& name, const fs::path& user) {
  if (name.find('/') != std::string::npos) return name;
  fs::path found;
  if (find_program("ldd").empty()) return found;
  const auto read = [&](std::string_view line) {
    const std::string start = '\t' + name + " => ";
    if (line.starts_with(start)) found = line.substr(start.size(), line.rfind(" (") - start.size());
  };
  run_process({.arguments = {"ldd", user}, .on_line = read, .error_file = "/dev/null"});
  return found;
}

bool is_whittles(const fs::path& library) {
  return MappedFile(library).bytes().find("whittle_session_run") != std::string_view::npos;
}

}  // namespace

void check_api_name(const std::string& api) {
  if (!api.empty() && api != "onnxruntime")
    fail("--api is '{}', and can only be onnxruntime", printable(api));
}

bool is_named_like_onnxruntime(const fs::path& file) { return cc_is_onnxruntime(file.c_str()) != 0; }

void redirect_onnxruntime(const fs::path& library, Process& process, const fs::path& scratch) {
  write_file(scratch / kLog, "");
  process.environment["LD_AUDIT"] =
      prepended("LD_AUDIT", {path_for_loader(layout::helper("libcc_redirect.so"), scratch)});
  process.environment["CC_STAND_IN"] = library;
  process.environment["CC_STAND_IN_LOG"] = scratch / kLog;
}

void stand_in(const Package& package, Process& process, const fs::path& scratch) {
  const fs::path root = path_for_loader(package.root, scratch);
  if (package.runs_here()) redirect_onnxruntime(fs::canonical(package.runtime_library()), process, scratch);
  process.environment["CC_LIBRARY_PATH"] = root / "lib";
  process.environment["PYTHONPATH"] = prepended("PYTHONPATH", {root / "python"});
  process.environment["PYTHONDONTWRITEBYTECODE"] = "1";  // or the package would gain files
}

Displacement read_displacement(const Package& package, const fs::path& scratch) {
  Displacement found;
  const std::vector<std::string> all =
      fs::exists(scratch / kLog) ? split(read_file(scratch / kLog), '\0') : std::vector<std::string>();
  for (const std::string& record : std::set(all.begin(), all.end())) {
    if (record.empty()) continue;
    const std::string text = record.substr(1);
    std::error_code gone;
    if (record[0] == 'P' && fs::is_directory(text, gone))
      found.replaced[kPythonPackage] = bytes_of_module(text);
    if (record[0] == 'L' && !fs::equivalent(text, package.runtime_library(), gone))
      found.loaded_instead.insert(text);
    if (record[0] != 'A') continue;
    const std::string name = text.substr(0, text.find('\n'));
    if (name.find('/') == std::string::npos) found.library_names.insert(name);
    const fs::path real = linked_file(name, text.substr(name.size() + 1));
    if (fs::is_regular_file(real, gone) && !is_whittles(real))
      found.replaced[fs::path(name).filename()] = fs::file_size(real);
  }
  return found;
}

std::string loaded_real_one(const fs::path& file) {
  return fmt::format(
      "it loaded the real onnxruntime, {}. Python must be left its PYTHONPATH, which -I, -E and a cleared "
      "environment take away, and nothing may "
      "put the real module before it",
      printable(file.string()));
}

std::map<std::string, uint64_t> onnxruntime_of_this_python() {
  if (find_program("python3").empty()) return {};
  // This finds the module without running it, and runs no file of the current folder either.
  std::string folder;
  run_process({.arguments = {"python3", "-E", "-c",
                             "import importlib.util as u; print(u.find_spec('onnxruntime').origin)"},
               .folder = "/",
               .on_line = [&](std::string_view line) { folder = fs::path(line).parent_path(); },
               .error_file = "/dev/null"});
  if (folder.empty() || fs::exists(folder + "/_whittle")) return {};
  return {{kPythonPackage, bytes_of_module(folder)}};
}

}  // namespace tools
