#include "package/model_names.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

using Parts = std::vector<std::string>;

std::string tail(const Parts& parts, size_t length) {
  return join({parts.end() - static_cast<ptrdiff_t>(std::min(length, parts.size())), parts.end()}, "/");
}

}  // namespace

std::vector<std::string> model_names(const std::vector<fs::path>& models) {
  std::vector<Parts> paths;
  for (const fs::path& model : models) {
    paths.push_back(split(fs::absolute(model).lexically_normal().relative_path().string(), '/'));
  }
  std::vector<std::string> names(paths.size());
  for (size_t length = 1, named = 0; named < paths.size(); ++length) {
    std::map<std::string, std::set<Parts>> paths_by_tail;
    for (const Parts& path : paths) paths_by_tail[tail(path, length)].insert(path);
    named = 0;
    for (size_t i = 0; i < paths.size(); ++i) {
      const std::string name = tail(paths[i], length);
      const bool unique = paths_by_tail[name].size() == 1;
      if (unique && names[i].empty()) names[i] = name;
      named += unique ? 1 : 0;
    }
  }
  return names;
}

}  // namespace tools
