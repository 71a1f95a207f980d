#include "stats/inputs.hpp"

#include <glob.h>
#include <strings.h>

#include <map>
#include <string>

#include "stats/stats.hpp"

namespace tools::stats {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_at(const fs::path& path) {
  if (!fs::is_directory(path)) return {path};
  const fs::path manifest = path / "share/whittle/manifest.json";
  if (fs::exists(manifest)) return {manifest};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    // Archives made on macOS put a binary ._NAME beside each file.
    if (strcasecmp(entry.path().extension().c_str(), ".csv") == 0 && !entry.is_directory() &&
        !entry.path().filename().string().starts_with("._")) {
      files.push_back(entry.path());
    }
  }
  if (files.empty())
    throw Error("the folder " + path.string() + " holds no stats (*.csv) and is not a package");
  return files;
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

std::vector<fs::path> matches_of(const fs::path& input) {
  if (fs::exists(input)) return {input};
  glob_t found{};
  const int status = glob(glob_pattern(input).c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<fs::path> matches(found.gl_pathv, found.gl_pathv + (status == 0 ? found.gl_pathc : 0));
  globfree(&found);
  if (!matches.empty()) return matches;
  if (input.filename().string().find_first_of("*?[") != std::string::npos ||
      input.string().find('*') != std::string::npos) {
    throw Error("no stats file matches " + input.string());
  }
  throw Error("the stats file " + input.string() + " does not exist");
}

}  // namespace

std::vector<fs::path> find_files(const std::vector<fs::path>& inputs) {
  if (inputs.empty()) throw Error("no stats were given; record some with cc-collect");
  std::map<std::string, fs::path> by_identity;
  for (const fs::path& input : inputs) {
    for (const fs::path& match : matches_of(input)) {
      for (const fs::path& file : files_at(match)) {
        std::error_code no_real_name;  // as for a pipe
        const fs::path real = fs::canonical(file, no_real_name);
        by_identity.try_emplace(no_real_name ? file : real, file);
      }
    }
  }
  std::vector<fs::path> files;
  files.reserve(by_identity.size());
  for (auto& entry : by_identity) files.push_back(std::move(entry.second));
  return files;
}

}  // namespace tools::stats
