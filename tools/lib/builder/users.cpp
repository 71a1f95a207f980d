#include "builder/users.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstring>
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
  for (const std::string& symbol : offered) {
    const std::string plain = plain_symbol_name(symbol);
    spellings.insert({{symbol, symbol}, {plain, symbol}});
    // Class::* also means "vtable for Class", "typeinfo for Class" and the like.
    if (const size_t at = plain.find(" for "); symbol.starts_with("_ZT") && at != std::string::npos)
      spellings.emplace(plain.substr(at + std::strlen(" for ")) + "::", symbol);
  }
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

bool looks_up_names(const Linkage& linkage) {
  return linkage.imports.contains("dlsym") || linkage.imports.contains("dlvsym");
}

// An application, and the libraries that it loads other than the `known` ones.
struct Application {
  std::map<fs::path, Linkage> files;
  bool is_whole = true;  // false if one of the compiler's libraries was not found, as in a cross build
};

// A library that an application loads may use the package too, as libpng uses zlib.
Application read_application(const fs::path& app, Names known) {
  const std::map<std::string, fs::path> located = locate_libraries(app);
  Application application{{{app, read_linkage(app)}}, !located.empty()};
  for (std::vector<std::string> waiting = application.files[app].needed; !waiting.empty();) {
    const std::string name = waiting.back();
    waiting.pop_back();
    if (!known.insert(fs::path(name).filename()).second || name.starts_with("ld-")) continue;
    if (!located.contains(name)) {
      application.is_whole = false;
      if (comes_with_the_compiler(name)) continue;
      fail("{} needs {}, which was not found here and may use the project too. Name it with another --app",
           app.string(), printable(name));
    }
    const Linkage& linkage = application.files[located.at(name)] = read_linkage(located.at(name));
    waiting.insert(waiting.end(), linkage.needed.begin(), linkage.needed.end());
  }
  return application;
}

// A program that was linked with another build of the project may start, and then miss a function.
void check_imports(const fs::path& program, const Application& application, Names provided) {
  for (const auto& [file, linkage] : application.files) {
    for (const Export& symbol : linkage.exports) provided.insert(symbol.name);
  }
  const Linkage& linkage = application.files.at(program);
  for (const std::string& name : linkage.imports) {
    // The loader has a few exports of its own.
    const bool is_reserved = name.starts_with('_') && !name.starts_with("_Z");
    if (is_reserved || provided.contains(name) || linkage.weak_imports.contains(name)) continue;
    fail(
        "{} imports {}, which this build of the project does not export. Give the -D options of the build "
        "that it was linked with",
        program.string(), printable(name));
  }
}

// A plug-in is not a program, though it has no SONAME either. It may import from its host.
bool is_program(const Linkage& linkage) {
  return linkage.imports.contains("__libc_start_main") && linkage.soname.empty();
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
  if (looks_up_names(linkage)) needed = names_in_data(file, offered);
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
  if (offered.empty()) return needed;
  Names provided = offered;
  std::map<fs::path, Application> applications;
  for (const fs::path& file : files) {
    applications[file] = read_application(file, known);
    for (const Export& symbol : applications[file].files.at(file).exports) provided.insert(symbol.name);
  }
  for (const auto& [app, application] : applications) {
    if (application.is_whole && is_program(application.files.at(app)))
      check_imports(app, application, provided);
    fs::path seeker;
    for (const auto& [file, linkage] : application.files) {
      needed.merge(needs_of(file, linkage, offered));
      if (looks_up_names(linkage) && (file == app || !comes_with_the_compiler(file.filename())))
        seeker = file;
    }
    if (seeker.empty()) continue;
    // The application may hand a name to a library that looks it up.
    needed.merge(names_in_data(app, offered));
    if (users.lists.empty()) {
      warn(
          "{} calls dlsym. The exports whose names {} holds stay; give --exports any that it reads or puts "
          "together",
          seeker.string(), app.filename().string());
    }
  }
  return needed;
}

}  // namespace tools::build
