#include "runner/case_folders.hpp"

#include "support/error.hpp"
#include "support/files.hpp"

namespace tools {

std::vector<CaseFolder> find_cases(const std::vector<fs::path>& folders) {
  std::vector<CaseFolder> cases;
  for (const fs::path& folder : folders) {
    const size_t earlier = cases.size();
    for (const fs::path& file : files_under(folder)) {
      if (file.filename() != "model.onnx" || is_hidden(file)) continue;
      const fs::path path = (folder / file).parent_path();
      const fs::path name = file.has_parent_path() ? file.parent_path() : fs::canonical(folder).filename();
      cases.push_back({folders.size() == 1 ? name : path, path});
    }
    if (cases.size() == earlier)
      fail("there is no case in {}: a case is a folder with a model.onnx", folder.string());
  }
  return cases;
}

}  // namespace tools
