#include "builder/users.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "stats/saved_text.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

// Names or shell patterns, separated by blanks. A # starts a comment.
std::vector<std::string> patterns_in(const fs::path& list) {
  std::vector<std::string> patterns;
  for (const std::string& line : split(stats::decode_text(read_file(list)), '\n')) {
    std::istringstream words(line.substr(0, line.find('#')));
    for (std::string word; words >> word;) patterns.push_back(word);
  }
  if (patterns.empty()) fail("--exports: {} names no symbol", list.string());
  return patterns;
}

void add_listed(const fs::path& list, const Names& offered, Names& needed) {
  std::multimap<std::string, std::string> spellings;
  for (const std::string& symbol : offered)
    spellings.insert({{symbol, symbol}, {plain_symbol_name(symbol), symbol}});
  for (const std::string& pattern : patterns_in(list)) {
    bool matched = false;
    for (const auto& [spelling, symbol] : spellings) {
      if (fnmatch(pattern.c_str(), spelling.c_str(), 0) != 0) continue;
      needed.insert(symbol);
      matched = true;
    }
    if (!matched) {
      fail("{} names '{}', which no shared library of the project exports{}", list.string(),
           printable(pattern), suggestion(pattern, {offered.begin(), offered.end()}));
    }
  }
}

// Where the loader finds each library that the file needs. Nothing for a file of another architecture.
std::map<std::string, fs::path> locate_libraries(const fs::path& file) {
  std::map<std::string, fs::path> found;
  // The lines are "\tNAME => PATH (ADDRESS)".
  const auto on_line = [&](std::string_view line) {
    const size_t arrow = line.find(" => ");
    const size_t end = line.rfind(" (0x");
    if (arrow != std::string_view::npos && end != std::string_view::npos && end > arrow + 4)
      found.emplace(line.substr(1, arrow - 1), line.substr(arrow + 4, end - arrow - 4));
  };
  run_process({.arguments = {"ldd", fs::absolute(file)}, .on_line = on_line, .error_file = "/dev/null"});
  return found;
}

bool comes_with_the_compiler(const std::string& library) {
  return std::ranges::any_of(std::array{"ld-", "libc.", "libm.", "libdl.", "librt.", "libpthread.",
                                        "libgcc_s.", "libstdc++.", "libc++", "libatomic.", "libgomp."},
                             [&](const char* start) { return library.starts_with(start); });
}

// A library that an application loads may use the package too, as libpng uses zlib.
void add_needs_of_libraries(const fs::path& app, Names known, const Names& offered, Names& needed) {
  const std::map<std::string, fs::path> located = locate_libraries(app);
  for (std::vector<std::string> waiting = read_linkage(app).needed; !waiting.empty();) {
    const std::string name = waiting.back();
    waiting.pop_back();
    if (!known.insert(fs::path(name).filename()).second) continue;
    if (!located.contains(name)) {
      if (comes_with_the_compiler(name)) continue;
      fail("{} needs {}, which was not found here and may use the project too. Name it with another --app",
           app.string(), printable(name));
    }
    const Linkage linkage = read_linkage(located.at(name));
    needed.merge(needs_of(located.at(name), linkage, offered));
    waiting.insert(waiting.end(), linkage.needed.begin(), linkage.needed.end());
  }
}

}  // namespace

fs::path within_package(const fs::path& app) {
  fs::path rest;
  const auto mark = std::ranges::find(app, "{pkg}");
  for (auto part = mark; part != app.end(); ++part) {
    if (part != mark) rest /= *part;
  }
  return rest;
}

void check_users(const Users& users) {
  for (const fs::path& list : users.lists) patterns_in(list);
  for (const fs::path& app : users.apps) {
    if (!within_package(app).empty()) continue;
    if (!fs::is_regular_file(app)) fail("--app: there is no file {}", app.string());
    if (!read_linkage(app).has_symbols) {
      fail(
          "--app: {} lists no imports, like a program that is linked statically. Link it with the shared "
          "library, or name its symbols with --exports",
          app.string());
    }
  }
}

Names needs_of(const fs::path& file, const Linkage& linkage, const Names& offered) {
  Names needed;
  if (linkage.imports.contains("dlsym") || linkage.imports.contains("dlvsym"))
    needed = names_in_data(file, offered);
  for (const std::string& name : linkage.imports) {
    if (offered.contains(name)) needed.insert(name);
  }
  for (const Export& symbol : linkage.exports) {
    if (offered.contains(symbol.name)) needed.insert(symbol.name);
  }
  return needed;
}

Names needs_of(const Users& users, const fs::path& package, const Names& libraries, const Names& offered) {
  Names needed;
  std::ranges::copy_if(users.symbols, std::inserter(needed, needed.end()),
                       [&](const std::string& name) { return offered.contains(name); });
  for (const fs::path& list : users.lists) add_listed(list, offered, needed);
  Names known = libraries;
  std::vector<fs::path> files;
  for (const fs::path& app : users.apps) {
    const fs::path own = within_package(app);
    if (!own.empty() && !fs::is_regular_file(package / own))
      fail("--app: the project installs no {}", own.string());
    files.push_back(own.empty() ? app : package / own);
    known.insert({app.filename(), read_linkage(files.back()).soname});
  }
  for (const fs::path& file : files) {
    const Linkage linkage = read_linkage(file);
    needed.merge(needs_of(file, linkage, offered));
    if (offered.empty()) continue;
    add_needs_of_libraries(file, known, offered, needed);
    if (linkage.imports.contains("dlsym") && users.lists.empty()) {
      warn("{} calls dlsym. The exports whose names it holds stay; give --exports any that it gets elsewhere",
           file.string());
    }
  }
  return needed;
}

}  // namespace tools::build
