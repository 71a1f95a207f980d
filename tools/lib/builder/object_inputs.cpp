#include "builder/object_inputs.hpp"

#include <algorithm>
#include <set>

#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/sha256.hpp"

namespace tools::build {

std::vector<std::string> object_inputs(const fs::path& binary_dir) {
  std::set<std::string, std::less<>> files;
  // Each object has a line "NAME: #deps ...", and then an indented one for each file.
  const auto on_line = [&](std::string_view line) {
    line = line.starts_with("    ") ? line.substr(4) : line.substr(0, line.rfind(": #deps"));
    if (!files.contains(line)) files.emplace(line);
  };
  run_process({.arguments = {"ninja", "-C", binary_dir, "-t", "deps"},
               .on_line = on_line,
               .error_file = "/dev/null"});
  for (const char* name : {"runtime", "cmake_modules", "itt_stubs"}) {
    const fs::path folder = fs::canonical(layout::sources() / name);
    for (const fs::path& file : files_under(folder)) files.insert(folder / file);
  }
  const std::string gates = binary_dir / "cc_generated/";
  std::vector<std::string> inputs;
  for (const std::string& name : files) {
    const fs::path file = binary_dir / name;
    if (!file.string().starts_with(gates) && fs::is_regular_file(file))
      inputs.push_back(sha256_of_file(file) + ' ' + name);
  }
  std::ranges::sort(inputs);
  return inputs;
}

}  // namespace tools::build
