#include "archive/archives.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "archive/contents.hpp"
#include "archive/deb.hpp"
#include "archive/notices.hpp"
#include "package/publish.hpp"
#include "support/command_line.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/report.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::archive {
namespace {

constexpr const char* kDigits = "0123456789";

std::vector<std::string> formats_of(const Request& request) { return split(join(request.formats, ","), ','); }

std::string name_of(const Package& package, const Request& request) {
  if (!request.name.empty()) return request.name;
  if (package.has_runtime()) return "whittle-runtime";
  const std::string project = package.manifest.value_or(Manifest()).project;
  std::string name;
  for (const unsigned char c : project) name += c == '_' ? '-' : static_cast<char>(std::tolower(c));
  return name;
}

// As a wheel's RECORD wants it: SHA-256 in URL-safe base 64, without padding.
std::string record_digest(const std::string& bytes) {
  std::array<unsigned char, 32> digest{};
  std::array<unsigned char, 45> text{};
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr);
  EVP_EncodeBlock(text.data(), digest.data(), digest.size());
  return replace_all(replace_all({text.begin(), text.end() - 2}, "+", "-"), "/", "_");
}

void refuse_in_wheel(const Entry& entry) {
  if (entry.kind != Entry::kLink && !entry.path.starts_with(kOutsidePrefix)) return;
  fail("cannot make a wheel: it can hold no link and no file outside the prefix, and the package has {}",
       printable(entry.path));
}

class Archiver {
 public:
  Archiver(const Package& package, const Request& request, Entries contents)
      : package_(package),
        contents_(std::move(contents)),
        manifest_(package.manifest.value_or(Manifest())),
        name_(name_of(package, request)),
        version_(request.version.empty() ? tools_version() : request.version),
        has_own_version_(!request.version.empty()) {}

  [[nodiscard]] Entries make(const std::string& format) const {
    if (format == "deb")
      return {deb(package_, {name_, version_, summary(), glibc_minor()}, contents("", false))};
    if (format == "wheel") return {wheel()};
    if (format == "npm") return {npm()};
    const std::string stem = fmt::format("{}-{}-{}", name_, version_, manifest_.target);
    const auto pack = [&](const char* suffix, const Entries& entries) {
      return Entry{stem + suffix + '.' + format, format == "zip" ? zip(entries) : tar_gz(entries)};
    };
    Entries main = contents(stem + '/', false);
    main.push_back({stem + '/' + kPackage.list_file, file_list()});
    Entries files = {pack("", main)};
    if (Entries debug = contents(stem + '/', true); !debug.empty()) {
      std::ranges::copy_if(main, std::back_inserter(debug),
                           [&](const Entry& entry) { return is_notice(entry.path.substr(stem.size() + 1)); });
      files.push_back(pack("-debug", debug));
    }
    return files;
  }

 private:
  // Either the debug files, or all others.
  [[nodiscard]] Entries contents(const std::string& prefix, bool debug) const {
    Entries entries;
    for (const Entry& entry : contents_) {
      if (entry.path.starts_with("lib/debug/") != debug) continue;
      entries.push_back(entry);
      entries.back().path.insert(0, prefix);
    }
    return entries;
  }

  // With this list, cc-build can add to the package where it was unpacked.
  [[nodiscard]] std::string file_list() const {
    std::set<std::string> names = {kPackage.list_file};
    for (const Entry& entry : contents_) {
      for (fs::path path = entry.path; !path.empty(); path = path.parent_path()) {
        if (path.has_filename()) names.insert(path);
      }
    }
    return join({names.begin(), names.end()}, "\n") + '\n';
  }

  // N of the newest symbol version GLIBC_2.N that a binary needs.
  [[nodiscard]] int glibc_minor() const {
    constexpr std::string_view kMark = "GLIBC_2.";
    int newest = 17;  // the oldest glibc with a manylinux tag on every architecture
    for (const Binary& binary : package_.binaries) {
      const MappedFile file(package_.root / binary.path);
      for (std::string_view rest = file.bytes(); rest.find(kMark) != std::string_view::npos;) {
        rest.remove_prefix(rest.find(kMark) + kMark.size());
        newest =
            std::max(newest, parse_number<int>(rest.substr(0, rest.find_first_not_of(kDigits))).value_or(0));
      }
    }
    return newest;
  }

  [[nodiscard]] std::string summary() const {
    return package_.has_runtime() ? "ONNX runtime, minimized with Whittle"
                                  : fmt::format("Build of {}, minimized with Whittle", manifest_.project);
  }

  // The folder js/, as npm pack would make it.
  [[nodiscard]] Entry npm() const {
    if (package_.target().system() != Target::System::kWeb)
      fail("an npm archive is for the target wasm32, and this package is for {}", manifest_.target);
    Entries entries;
    for (const Entry& entry : contents_) {
      const fs::path path = entry.path;
      const bool is_manifest = path == manifest_path("");
      if (entry.kind != Entry::kFile || !(path.parent_path() == "js" || is_notice(path) || is_manifest))
        continue;
      Entry& added = entries.emplace_back(Entry{"package/" + path.filename().string(), entry.bytes});
      if (path != "js/package.json") continue;
      Json description = Json::parse(entry.bytes);
      description.update({{"name", name_}, {"version", version_}});
      added.bytes = json_text(description);
    }
    return {fmt::format("{}-{}.tgz", name_, version_), tar_gz(entries)};
  }

  // The whittle module, with this package as its default.
  [[nodiscard]] Entries own_module() const {
    Entries entries;
    const fs::path python = layout::sources() / "python/whittle";
    for (const fs::path& name : files_under(python)) {
      const bool is_module = name.extension() == ".py" || name.extension() == ".pyi" || name == "py.typed";
      if (is_module && !name.has_parent_path())
        entries.push_back({"whittle/" + name.string(), read_file(python / name)});
    }
    for (const Entry& entry : contents_) {
      if (entry.path != package_.target().runtime_library() && entry.path != manifest_path("")) continue;
      refuse_in_wheel(entry);
      entries.push_back({"whittle/package/" + entry.path, entry.bytes, entry.kind, entry.mode});
    }
    const std::string helper = "lib/whittle/libwhittle_python.so";
    if (package_.runs_here() && fs::exists(layout::prefix() / helper))
      entries.push_back({"whittle/package/" + helper, read_file(layout::prefix() / helper)});
    return entries;
  }

  // The module onnxruntime. Its link to the library becomes the library.
  [[nodiscard]] Entries stand_in_module() const {
    const std::string folder = "python/";
    Entries entries;
    for (const Entry& entry : contents_) {
      if (entry.path.starts_with(folder + "onnxruntime/") && entry.kind == Entry::kFile)
        entries.push_back({entry.path.substr(folder.size()), entry.bytes});
      if (entry.path == "lib/libonnxruntime.so.1")
        entries.push_back({"onnxruntime/capi/libonnxruntime.so", entry.bytes, entry.kind, entry.mode});
      if (entry.path == manifest_path(""))
        entries.push_back({"onnxruntime/whittle-manifest.json", entry.bytes});
    }
    return entries;
  }

  // A stand-in has to satisfy an application's requirement on onnxruntime, so it takes that name, and the
  // version that the package's own metadata has.
  [[nodiscard]] std::string stand_in_version() const {
    const std::string start = "python/onnxruntime-";
    const auto info =
        std::ranges::find_if(contents_, [&](const Entry& entry) { return entry.path.starts_with(start); });
    if (info == contents_.end()) fail("cannot make a wheel: the package lacks its Python module");
    return info->path.substr(start.size(), info->path.find(".dist-info") - start.size());
  }

  [[nodiscard]] Entry wheel() const {
    if (!package_.has_runtime())
      fail("a wheel holds the ONNX runtime, and this package is of {}", manifest_.project);
    const bool stands_in = package_.stands_in();
    const std::string name = stands_in ? "onnxruntime" : name_;
    const std::string version = stands_in && !has_own_version_ ? stand_in_version() : version_;
    const std::string stem = replace_all(replace_all(name, "-", "_"), ".", "_") + '-' + version;
    const std::string info = stem + ".dist-info/";
    const std::string tag = "py3-none-" + package_.target().wheel_platform(glibc_minor());
    Entries entries = stands_in ? stand_in_module() : own_module();
    for (const Entry& entry : contents("", false)) {
      const bool is_licence = entry.path.starts_with("share/doc/");
      if (entry.kind == Entry::kFolder || !(is_licence || entry.path.starts_with(kOutsidePrefix))) continue;
      refuse_in_wheel(entry);
      entries.push_back({info + "licenses/" + fs::path(entry.path).filename().string(), entry.bytes});
    }
    entries.push_back(
        {info + "METADATA",
         fmt::format(
             "Metadata-Version: 2.1\nName: {}\nVersion: {}\nSummary: {}\nRequires-Python: >=3.10\n"
             "Description-Content-Type: text/plain\nRequires-Dist: numpy>=1.24\n{}\n"
             "It runs the models that it was built for, and refuses those that need other operators.\n",
             name, version, summary(), stands_in ? "" : "Requires-Dist: ml_dtypes>=0.5\n")});
    entries.push_back(
        {info + "WHEEL",
         "Wheel-Version: 1.0\nGenerator: cc-build\nRoot-Is-Purelib: false\nTag: " + tag + '\n'});
    std::string record;
    for (const Entry& entry : entries)
      record += fmt::format("{},sha256={},{}\n", entry.path, record_digest(entry.bytes), entry.bytes.size());
    entries.push_back({info + "RECORD", record + info + "RECORD,,\n"});
    return {stem + '-' + tag + ".whl", zip(entries)};
  }

  const Package& package_;
  Entries contents_;
  Manifest manifest_;
  std::string name_;
  std::string version_;
  bool has_own_version_;
};

}  // namespace

void Request::check() const {
  for (const std::string& format : formats_of(*this)) {
    if (format != "tar.gz" && format != "zip" && format != "deb" && format != "wheel" && format != "npm") {
      fail("'{}' is no kind of archive: choose from tar.gz, zip, deb, wheel and npm", printable(format));
    }
  }
  if (formats.empty() && !(name.empty() && version.empty()))
    fail("--archive-name and --archive-version need --archive");
  const auto consists_of = [](const std::string& text, const std::string& ends, const std::string& inner) {
    return text.empty() || (text.find_first_not_of(ends + inner) == std::string::npos &&
                            std::string{text.front(), text.back()}.find_first_of(inner) == std::string::npos);
  };
  const std::string letters = std::string("abcdefghijklmnopqrstuvwxyz") + kDigits;
  if (!consists_of(name, letters, "-.") || name.size() == 1) {
    fail(
        "the archives' name '{}' must be two or more lower-case letters and digits, with - or . between them",
        printable(name));
  }
  // Python's packaging allows fewer versions than Debian does. These are PEP 440's, in their normal spelling.
  const std::regex for_python(
      R"(\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z\d]+(\.[a-z\d]+)*)?)");
  constexpr size_t kLongestVersion = 100;
  const bool has_wheel = std::ranges::count(formats_of(*this), "wheel") != 0;
  if (!version.empty() &&
      (version.size() > kLongestVersion || !consists_of(version, letters, ".+") ||
       version.find_first_of(kDigits) != 0 || (has_wheel && !std::regex_match(version, for_python)))) {
    fail("the archives' version '{}' must be like 1.4.0, 1.4rc1, 1.4.dev2 or 1.4+edge", printable(version));
  }
  const std::regex for_npm(R"((0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(\+[a-z\d]+(\.[a-z\d]+)*)?)");
  if (!version.empty() && std::ranges::count(formats_of(*this), "npm") != 0 &&
      !std::regex_match(version, for_npm))
    fail("for npm, the archives' version '{}' must be three numbers, like 1.4.0", printable(version));
}

std::vector<std::string> write_archives(const Package& package, const Request& request,
                                        const fs::path& source, const fs::path& toolchain) {
  if (request.formats.empty()) return {};
  Entries contents = shipped_contents(package, {source, toolchain});
  if (!package.has_runtime()) add_notices(source, name_of(package, request), contents);
  const Archiver archiver(package, request, std::move(contents));
  std::map<std::string, std::string> files;
  for (const std::string& format : formats_of(request)) {
    for (Entry& file : archiver.make(format)) files[file.path] = std::move(file.bytes);
  }
  if (files.empty()) return {};
  std::string sums;
  for (const auto& [name, bytes] : files) sums += sha256(bytes) + "  " + name + '\n';
  files["SHA256SUMS"] = sums;
  std::vector<std::string> paths;
  for (const auto& [name, bytes] : files)
    write_file_atomically(package.root / paths.emplace_back("dist/" + name), bytes);
  return paths;
}

}  // namespace tools::archive
