#include "builder/debug_files.hpp"

#include <algorithm>

#include "binary/summary.hpp"
#include "package/package.hpp"
#include "support/error.hpp"

namespace tools::build {
namespace {

// LLVM's objcopy refuses some static programs, so that of binutils gets a turn too.
void run_objcopy(const Built& built, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "");
  std::string messages;
  for (const fs::path& objcopy : {fs::path(built.projects.front().at("objcopy")), find_program("objcopy")}) {
    if (objcopy.empty()) continue;
    arguments.front() = objcopy;
    const auto on_line = [&](std::string_view line) { messages.append("\n").append(line); };
    if (run_process({.arguments = arguments, .on_line = on_line, .errors_to_output = true}).ok()) return;
  }
  fail("cannot separate the debug symbols:{}", messages);
}

}  // namespace

void add_debug_files(const Built& built) {
  if (!fs::exists(built.projects.front().at("objcopy"))) return;
  std::multimap<fs::path, std::string> ids;  // by file name
  for (const Binary& binary : find_binaries(built.package)) {
    const fs::path file = built.package / binary.path;
    if (binary.kind != BinaryKind::kStaticLibrary)
      ids.emplace(file.filename(), summarize_binary(file).build_id);
  }
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(built.binary_dir)) {
    const auto [first, last] = ids.equal_range(entry.path().filename());
    if (first == last || !entry.is_regular_file() || !MappedFile(entry).bytes().starts_with("\177ELF"))
      continue;
    const std::string id = summarize_binary(entry).build_id;
    if (id.size() < 4 || std::none_of(first, last, [&](const auto& known) { return known.second == id; }))
      continue;
    const fs::path file = debug_file(built.package, id);
    create_folder(file.parent_path());
    run_objcopy(built, {"--only-keep-debug", "--compress-debug-sections", entry.path(), file});
    fs::permissions(file, fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::remove);
  }
}

}  // namespace tools::build
