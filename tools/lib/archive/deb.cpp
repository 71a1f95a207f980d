#include "archive/deb.hpp"

#include <algorithm>
#include <regex>
#include <set>

#include "archive/notices.hpp"
#include "binary/linkage.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tools::archive {
namespace {

// A reproducible archive has a fixed date, and Debian's tools take one near 1970 for a mistake.
constexpr int64_t kTime = 946'684'800;
constexpr const char* kDate = "Sat, 01 Jan 2000 00:00:00 +0000";

// Debian puts 1.4rc1 after 1.4, unless a tilde stands before the letters.
std::string debian_version(const std::string& version) {
  return std::regex_replace(version, std::regex(R"(^([\d.]*\d)\.?((a|b|rc|dev)\d))"), "$1~$2");
}

std::string maintainer() {
  const std::string address = environment_variable("DEBEMAIL");
  const std::string name = environment_variable("DEBFULLNAME");
  if (address.find('<') != std::string::npos) return printable(address);
  return printable(fmt::format("{} <{}>", name.empty() ? "Unspecified" : name,
                               address.empty() ? "unspecified@maintainer.invalid" : address));
}

// The prefix becomes /usr, and what was installed outside it goes where it was meant to be.
std::map<std::string, Entry> placed(const Package& package, const std::string& name,
                                    const Entries& contents) {
  const std::string outside = kOutsidePrefix + std::string("/");
  const Manifest manifest = package.manifest.value_or(Manifest());
  const auto chosen = manifest.options.find("CMAKE_INSTALL_PREFIX");
  const std::string prefix = fs::path(chosen == manifest.options.end() ? "/usr/local" : chosen->second) / "";
  std::map<std::string, Entry> by_path;
  for (Entry entry : contents) {
    // Move the manifest to a folder of its own, or it would clash with that of another installed package.
    const std::string own = "share/whittle/";
    if (!package.has_runtime() && entry.path.starts_with(own))
      entry.path.replace(0, own.size(), "share/" + name + '/');
    entry.path =
        entry.path.starts_with(outside) ? "./" + entry.path.substr(outside.size()) : "./usr/" + entry.path;
    if (entry.kind == Entry::kLink && entry.bytes.starts_with(prefix))
      entry.bytes.replace(0, prefix.size(), "/usr/");
    if (!by_path.emplace(entry.path, entry).second && entry.kind != Entry::kFolder) {
      fail("cannot make a .deb: {} is installed both inside the prefix and outside it",
           printable(entry.path.substr(1)));
    }
  }
  return by_path;
}

// Debian has the common licences in one place, and wants them named instead of copied.
std::string copyright(const Entries& contents) {
  std::string text;
  for (const Entry& entry : contents) {
    if (entry.kind != Entry::kFile || !is_notice(entry.path)) continue;
    if (!entry.path.ends_with("/Apache-2.0.txt")) text += entry.bytes + '\n';
  }
  if (text.empty()) return "The sources came with no licence file.\n";
  for (const auto& [mark, file] : {std::pair("Apache License", "Apache-2.0"),
                                   {"Lesser General Public License", "LGPL"},
                                   {"GNU General Public License", "GPL"}}) {
    if (text.find(mark) != std::string::npos)
      text += fmt::format("On Debian systems, the {} is in /usr/share/common-licenses/{}.\n", mark, file);
  }
  return text;
}

class Libraries {
 public:
  explicit Libraries(const Package& package) : package_(package) {
    for (const Binary& binary : package.binaries) {
      if (binary.kind == BinaryKind::kStaticLibrary) continue;
      const Linkage linkage = read_linkage(package.root / binary.path);
      files_.push_back(package.root / binary.path);
      needed_.insert(linkage.needed.begin(), linkage.needed.end());
      if (!linkage.soname.empty()) own_.insert(linkage.soname);
    }
    const std::regex of_glibc(R"((lib(c|m|dl|rt|pthread|util|resolv|mvec)|ld-linux[-\w]*)\.so\.\d+)");
    std::erase_if(needed_, [&](const std::string& name) {
      return own_.contains(name) || std::regex_match(name, of_glibc);
    });
  }

  [[nodiscard]] std::string depends(int glibc_minor) const {
    std::string on_glibc = fmt::format("libc6 (>= 2.{})", glibc_minor);
    if (needed_.empty()) return on_glibc;
    const std::string names = printable(join({needed_.begin(), needed_.end()}, ", "));
    if (!package_.runs_here()) {
      warn("the .deb does not name the packages of {}, which only a machine of its target can tell", names);
      return on_glibc;
    }
    if (find_program("dpkg-shlibdeps").empty())
      fail("cannot make a .deb: to find the packages of {}, install dpkg-dev", names);
    return ask_dpkg();
  }

  // The control file by which other packages come to depend on this one.
  [[nodiscard]] std::string shlibs(const std::string& name) const {
    std::string text;
    const std::regex versioned(R"((.+)\.so\.(.+)|(.+)-(\d.*)\.so)");
    for (const std::string& soname : own_) {
      if (std::smatch parts; std::regex_match(soname, parts, versioned))
        text += parts.format("$1$3 $2$4 ") + name + '\n';
    }
    return text;
  }

 private:
  [[nodiscard]] std::string ask_dpkg() const {
    const TemporaryFolder scratch;
    create_folder(scratch.path() / "debian");
    write_file(scratch.path() / "debian/control", "");
    // The package's own libraries need no other package.
    write_file(scratch.path() / "debian/shlibs.local", shlibs("its-own"));
    Process process{.arguments = {"dpkg-shlibdeps", "-O", "-xits-own", "--warnings=0"},
                    .folder = scratch.path(),
                    .output_file = scratch.path() / "answer",
                    .error_file = scratch.path() / "errors"};
    for (const fs::path& file : files_)
      process.arguments.insert(process.arguments.end(),
                               {"-l" + file.parent_path().string(), "-e" + file.string()});
    if (!run_process(process).ok()) {
      fail("cannot make a .deb, since it needs a library that no Debian package here provides:\n{}",
           last_lines(read_file(process.error_file), 3));
    }
    const std::string answer = replace_all(read_file(process.output_file), "\n", "");
    return answer.substr(answer.find('=') + 1);
  }

  const Package& package_;
  std::vector<fs::path> files_;
  std::set<std::string> needed_;  // other than the package's own and glibc's
  std::set<std::string> own_;
};

}  // namespace

Entry deb(const Package& package, const DebFacts& facts, const Entries& contents) {
  const std::string architecture = package.target().debian_architecture();
  const std::string version = debian_version(facts.version);
  std::map<std::string, Entry> by_path = placed(package, facts.name, contents);
  const std::string changes = fmt::format("{} ({}) unstable; urgency=medium\n\n  * {}.\n\n -- {}  {}\n",
                                          facts.name, version, facts.summary, maintainer(), kDate);
  const std::string folder = "./usr/share/doc/" + facts.name;
  for (const Entry& entry :
       {Entry{folder + "/copyright", copyright(contents)}, Entry{folder + "/changelog.gz", gzip(changes)}})
    by_path.emplace(entry.path, entry);

  Entries data;
  size_t bytes = 0;
  std::string settings;  // conffiles, in which dpkg preserves an administrator's changes
  for (const auto& [path, entry] : by_path) {
    data.push_back(entry);
    bytes += entry.bytes.size();
    if (entry.kind == Entry::kFile && path.starts_with("./etc/")) settings += path.substr(1) + '\n';
  }
  const Libraries libraries(package);
  const std::string control = fmt::format(
      "Package: {}\nVersion: {}\nArchitecture: {}\nMaintainer: {}\nInstalled-Size: {}\nDepends: {}\n{}"
      "Section: libs\nPriority: optional\nDescription: {}\n"
      " It holds only the code that the workload for which it was built needs.\n",
      facts.name, version, architecture, maintainer(), (bytes + 1023) / 1024,
      libraries.depends(facts.glibc_minor),
      package.has_runtime() ? "Provides: libwhittle\nConflicts: libwhittle\n" : "", facts.summary);
  Entries controls = {{"./control", control}, {"./triggers", "activate-noawait ldconfig\n"}};
  if (!settings.empty()) controls.push_back({"./conffiles", settings});
  if (const std::string shlibs = libraries.shlibs(facts.name); !shlibs.empty())
    controls.push_back({"./shlibs", shlibs});
  return {fmt::format("{}_{}_{}.deb", facts.name, version, architecture),
          ar({{"debian-binary", "2.0\n"},
              {"control.tar.gz", tar_gz(controls, kTime)},
              {"data.tar.gz", tar_gz(data, kTime)}})};
}

}  // namespace tools::archive
