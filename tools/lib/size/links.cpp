#include "size/links.hpp"

#include <algorithm>

#include "package/package.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

bool may_hide_code(const fs::path& link) {
  static const std::set<std::string> kFolders = {"bin", "sbin", "libexec", "lib", "lib32", "lib64"};
  return link.filename().string().find(".so") != std::string::npos ||
         std::ranges::any_of(link, [](const fs::path& part) { return kFolders.contains(part); });
}

// Whether an absolute link, such as one to /usr/local/lib/libfoo.so.1, will resolve once the package is
// installed.
bool leads_into(const fs::path& root, const fs::path& target) {
  fs::path tail;
  for (fs::path rest = target; target.is_absolute() && rest.has_relative_path(); rest = rest.parent_path()) {
    tail = tail.empty() ? rest.filename() : rest.filename() / tail;
    std::error_code absent;
    if (fs::exists(root / tail, absent) || fs::exists(root / kOutsidePrefix / tail, absent)) return true;
  }
  return false;
}

}  // namespace

void check_links(const fs::path& root, const std::vector<fs::path>& broken_links, bool any_file_counts) {
  for (const fs::path& name : broken_links) {
    const fs::path target = fs::read_symlink(root / name);
    if ((any_file_counts || may_hide_code(name)) && !leads_into(root, target)) {
      fail("cannot measure {}: it is a link to {}, which is not there", printable((root / name).string()),
           printable(target.string()));
    }
  }
}

}  // namespace tools::size
