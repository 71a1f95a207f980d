#include "archive/privacy.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "package/withheld.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace tools::archive {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
// A shorter value, such as ON or 1024, would match unrelated text by chance.
constexpr size_t kShortestValue = 6;

bool is_text(char c) { return static_cast<unsigned char>(c) >= ' '; }

bool is_in_names(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-'; }

bool is_named_as_secret(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  const auto is_in_it = [&](const std::string& word) {
    return name.ends_with(word) || name.find(word + '_') != kNowhere;
  };
  return name.ends_with("_PAT") || name.ends_with("_PASS") ||
         std::ranges::any_of(
             std::array{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS", "AUTH", "KEY"},
             is_in_it);
}

// As in postgres://user:password@host/name.
bool is_address_with_password(std::string_view value) {
  const size_t scheme = value.find("://");
  if (scheme == kNowhere) return false;
  const std::string_view authority = value.substr(scheme + 3, value.find('/', scheme + 3) - scheme - 3);
  return authority.find('@') != kNowhere && authority.find(':') < authority.find('@');
}

// Where `path` is in the text as a whole path or the start of one, from `from` on.
size_t find_path(std::string_view text, const std::string& path, size_t from = 0) {
  // A top-level name such as /src or /app also occurs inside other paths, and as a run-time folder. It counts
  // only as the start of a path that exists here.
  const bool is_common = path.rfind('/') == 0;
  for (size_t at = text.find(path, from); !path.empty() && at != kNowhere; at = text.find(path, at + 1)) {
    const std::string_view rest = text.substr(at);
    if (rest.size() > path.size() && is_in_names(rest[path.size()])) continue;
    if (!is_common) return at;
    const fs::path whole = rest.substr(0, rest.find_first_of(std::string_view("\0\n \":;", 6)));
    std::error_code absent;
    if (whole.native().size() > path.size() + 1 && fs::exists(whole, absent)) return at;
  }
  return kNowhere;
}

// Overwrites the folder with ".///", which means "." and has the same length.
void blank_folder(std::span<char> folder) {
  std::ranges::fill(folder, '/');
  if (!folder.empty()) folder[0] = '.';
}

void blank_path(std::span<char> text, const std::string& path) {
  const std::string_view view(text.data(), text.size());
  for (size_t at = find_path(view, path); at != kNowhere; at = find_path(view, path, at + 1))
    blank_folder(text.subspan(at, path.size()));
}

std::string without_last_slash(const fs::path& path) {
  const std::string text = fs::absolute(path).lexically_normal();
  return text.substr(0, text.find_last_not_of('/') + 1);
}

}  // namespace

Privacy::Privacy(const Manifest& manifest, std::vector<fs::path> paths) {
  paths.push_back(layout::cache());
  std::erase(paths, fs::path());
  for (const fs::path& path : paths)
    paths_.insert(paths_.end(), {without_last_slash(path), without_last_slash(fs::weakly_canonical(path))});
  std::ranges::sort(paths_, std::greater(), &std::string::size);
  if (const std::string home = environment_variable("HOME"); !home.empty()) home_ = without_last_slash(home);

  for (const auto& [name, value] : shareable_manifest(manifest).options) {
    if (value != kWithheld) continue;
    const std::string& given = manifest.options.at(name);
    if (name == "CMAKE_INSTALL_PREFIX") install_prefix_ = given;
    add_setting(name, given);
    for (const std::string& flag : split(given, ' ')) {
      const size_t equals = flag.find('=');
      if (equals != kNowhere) add_setting(flag.substr(0, equals), flag.substr(equals + 1));
    }
  }
}

void Privacy::add_setting(const std::string& name, const std::string& value) {
  std::string plain = value;
  std::erase_if(plain, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
  if (plain.size() < kShortestValue) return;
  values_.insert({value, plain});
  if (is_named_as_secret(name) || is_address_with_password(plain)) secrets_.emplace(plain, name);
}

void Privacy::blank(std::span<char> section, bool only_strings) const {
  for (auto start = section.begin(); start != section.end();) {
    const auto end = std::find_if_not(start, section.end(), is_text);
    if (end - start > 1) blank_text({start, end}, only_strings);
    start = std::find_if(end, section.end(), is_text);
  }
}

void Privacy::blank_text(std::span<char> text, bool is_string) const {
  const std::string_view view(text.data(), text.size());
  const bool names_compiler = view.starts_with("GNU ") || view.find("clang") != kNowhere;
  if (const size_t flags = view.find(" -"); is_string && names_compiler && flags != kNowhere)
    std::ranges::fill(text.subspan(flags), ' ');
  for (const std::string& path : paths_) blank_path(text, path);
  // Any other absolute path outside /usr, such as that of a dependency, keeps only its last component.
  std::error_code absent;
  if (view.starts_with('/') && !view.starts_with("/usr/") && view != home_ &&
      (is_string || (view.rfind('/') > 1 && fs::exists(view, absent)))) {
    blank_folder(text.first(view.rfind('/')));
  }
  blank_path(text, home_);
  // With -g3, a macro is its name, a space and its value.
  for (const std::string& value : values_) {
    for (size_t at = view.find(value, view.find(' ')); at != kNowhere; at = view.find(value, at + 1))
      std::ranges::fill(text.subspan(at, value.size()), '?');
  }
}

void Privacy::check(const std::string& file, std::string_view bytes, bool is_code) const {
  std::vector<std::string> paths = paths_;
  paths.push_back(home_);
  for (const std::string& path : paths) {
    for (size_t at = find_path(bytes, path); at != kNowhere; at = find_path(bytes, path, at + 1)) {
      // The user chose the prefix as the place where the package will be.
      if (install_prefix_.starts_with(path) && bytes.substr(at).starts_with(install_prefix_)) continue;
      fail("cannot make an archive: {} holds the path {} of this machine. {}", printable(file),
           printable(path),
           is_code
               ? fmt::format("If it comes from __FILE__, add -ffile-prefix-map={}=. to CFLAGS and CXXFLAGS",
                             printable(path))
               : "Have the project install it with a path that starts from the install prefix");
    }
  }
  for (const auto& [value, name] : secrets_) {
    if (!is_code && bytes.find(value) != kNowhere)
      fail("cannot make an archive: {} holds the value of {}", printable(file), printable(name));
  }
}

}  // namespace tools::archive
