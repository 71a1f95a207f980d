#include "runner/case_folders.hpp"

#include <algorithm>
#include <set>

#include "support/error.hpp"
#include "support/files.hpp"

namespace tools {
namespace {

// This does not use files_under(), which lists a folder under its real name. That name may be hidden even
// though a link to the folder is not.
void add_cases(const fs::path& root, const fs::path& name, std::set<fs::path>& visited,
               std::vector<fs::path>& cases) {
  const fs::path folder = root / name;
  std::error_code error;
  const fs::directory_iterator listing(folder, error);
  if (error) fail("cannot read the folder {}: {}", folder.string(), error.message());
  if (!visited.insert(fs::canonical(folder)).second) return;
  std::set<std::string> entries;
  for (const fs::directory_entry& entry : listing) entries.insert(entry.path().filename());
  if (entries.contains("model.onnx")) {
    cases.push_back(name);
  } else if (entries.contains("test_data_set_0")) {
    fail("the case {} has no model.onnx", folder.string());
  }
  for (const std::string& entry : entries) {
    if (is_hidden(entry)) continue;
    if (!fs::exists(folder / entry, error))
      fail("{} is a broken link, so cases may be missing", (folder / entry).string());
    if (fs::is_directory(folder / entry)) add_cases(root, name / entry, visited, cases);
  }
}

}  // namespace

std::vector<CaseFolder> find_cases(const std::vector<fs::path>& folders) {
  std::vector<CaseFolder> cases;
  for (const fs::path& folder : folders) {
    std::set<fs::path> visited;
    std::vector<fs::path> names;
    add_cases(folder, {}, visited, names);
    if (names.empty()) fail("there is no case in {}: a case is a folder with a model.onnx", folder.string());
    for (const fs::path& name : names) {
      const fs::path path = (folder / name / "model.onnx").parent_path();
      const fs::path short_name = name.empty() ? fs::canonical(folder).filename() : name;
      cases.push_back({folders.size() == 1 ? short_name : path, path});
    }
  }
  return cases;
}

}  // namespace tools
