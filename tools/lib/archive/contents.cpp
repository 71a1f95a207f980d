#include "archive/contents.hpp"

#include <algorithm>

#include "archive/privacy.hpp"
#include "binary/debug_text.hpp"
#include "package/withheld.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::archive {
namespace {

// Whittle made these under the builder's umask, which an archive must not depend on.
bool is_whittles_own(const std::string& name) {
  return name == "lib" || name == "share" || name == kOutsidePrefix ||
         (name + '/').starts_with("lib/debug/") || name == manifest_path("") ||
         name == manifest_path("").parent_path();
}

// Manual pages, jars and the like hold their text compressed.
void check_packed(const std::string& name, std::string_view bytes, const Privacy& privacy, int depth = 1) {
  constexpr int kDeepest = 4;
  for_each_packed(bytes, [&](const std::string& contents) {
    privacy.check(name, contents, contents.starts_with("\177ELF"));
    if (depth < kDeepest) check_packed(name, contents, privacy, depth + 1);
  });
}

Entry file_entry(const Package& package, const std::string& name, const Privacy& privacy) {
  if (package.manifest && name == manifest_path(""))
    return {name, manifest_text(shareable_manifest(*package.manifest))};
  const fs::path file = package.root / name;
  Entry entry{name, read_file(file)};
  const bool is_code = entry.bytes.starts_with("\177ELF") || entry.bytes.starts_with("!<arch>\n");
  if (entry.bytes.starts_with("!<thin>\n"))
    fail("cannot make an archive: {} is a thin archive, whose objects stay on this machine", printable(name));
  if (is_code) {
    entry.bytes = with_debug_text_edited(
        file, [&](std::span<char> section, bool only_strings) { privacy.blank(section, only_strings); });
  }
  privacy.check(name, entry.bytes, is_code);
  if (!is_code) check_packed(name, entry.bytes, privacy);
  return entry;
}

}  // namespace

Entries shipped_contents(const Package& package, const std::vector<fs::path>& private_paths) {
  const Privacy privacy(package.manifest.value_or(Manifest()), private_paths);
  Entries entries;
  for (const fs::directory_entry& found : fs::recursive_directory_iterator(package.root)) {
    const std::string name = found.path().lexically_relative(package.root);
    const fs::file_status status = found.symlink_status();
    privacy.check("the name " + name, '/' + name, false);
    if (fs::is_symlink(status)) {
      entries.push_back({name, fs::read_symlink(found), Entry::kLink});
      privacy.check("the link " + name, entries.back().bytes, false);
      continue;
    }
    if (!fs::is_directory(status) && !fs::is_regular_file(status))
      fail("cannot make an archive: {} is a pipe, a socket or a device", printable(name));
    entries.push_back(fs::is_directory(status) ? Entry{name + '/', "", Entry::kFolder}
                                               : file_entry(package, name, privacy));
    if (!is_whittles_own(name)) entries.back().mode = static_cast<unsigned>(status.permissions());
  }
  std::ranges::sort(entries, {}, &Entry::path);
  return entries;
}

}  // namespace tools::archive
