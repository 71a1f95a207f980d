#include "stats/inputs.hpp"

#include <glob.h>
#include <strings.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <string>

#include "stats/stats.hpp"

namespace tools::stats {
namespace {

namespace fs = std::filesystem;

void visit_files_at(const fs::path& path, const VisitFile& visit) {
  if (!fs::is_directory(path)) return visit(path);
  const fs::path manifest = path / "share/whittle/manifest.json";
  if (fs::exists(manifest)) return visit(manifest);
  bool found = false;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    // Archives made on macOS put a binary ._NAME beside each file.
    if (strcasecmp(entry.path().extension().c_str(), ".csv") == 0 && !entry.is_directory() &&
        !entry.path().filename().string().starts_with("._")) {
      found = true;
      visit(entry.path());
    }
  }
  if (!found) throw Error("the folder " + path.string() + " holds no stats (*.csv) and is not a package");
}

// Leading folders that exist are taken literally, so that their names may hold brackets.
std::string glob_pattern(const fs::path& input) {
  fs::path literal;
  fs::path pattern;
  for (const fs::path& part : input) {
    literal /= part;
    std::string text;
    const bool exists = fs::is_directory(literal);
    for (const char c : part.string()) {
      if (exists && std::string_view("[]*?\\").find(c) != std::string_view::npos) text += '\\';
      text += c;
    }
    pattern /= text;
  }
  return pattern.string();
}

std::vector<std::string> matches_of(const fs::path& input) {
  if (fs::exists(input)) return {input};
  glob_t found{};
  const int status = glob(glob_pattern(input).c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<std::string> matches(found.gl_pathv, found.gl_pathv + (status == 0 ? found.gl_pathc : 0));
  globfree(&found);
  if (!matches.empty()) return matches;
  if (input.filename().string().find_first_of("*?[") != std::string::npos ||
      input.string().find('*') != std::string::npos) {
    throw Error("no stats file matches " + input.string());
  }
  throw Error("the stats file " + input.string() + " does not exist");
}

}  // namespace

void for_each_file(const std::vector<fs::path>& inputs, const VisitFile& visit) {
  if (inputs.empty()) throw Error("no stats were given; record some with cc-collect");
  // One folder names no file twice, so its files need not be remembered.
  if (inputs.size() == 1 && fs::is_directory(inputs[0])) return visit_files_at(inputs[0], visit);
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const fs::path& input : inputs) {
    for (const std::string& match : matches_of(input)) {
      visit_files_at(match, [&](const fs::path& file) {
        struct stat identity{};
        if (stat(file.c_str(), &identity) != 0 || seen.emplace(identity.st_dev, identity.st_ino).second)
          visit(file);
      });
    }
  }
}

std::vector<fs::path> find_files(const std::vector<fs::path>& inputs) {
  std::vector<fs::path> files;
  for_each_file(inputs, [&](const fs::path& file) { files.push_back(file); });
  std::ranges::sort(files);
  return files;
}

}  // namespace tools::stats
