#include "size/subject.hpp"

#include <algorithm>

#include "binary/formats.hpp"
#include "size/compressed.hpp"
#include "size/links.hpp"
#include "stats/saved_text.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

FileKind kind_of(const fs::path& file) {
  const MappedFile mapped(file);
  if (stats::is_lfs_pointer(mapped.bytes()))
    fail("cannot measure {}: it is {}", printable(file.string()), stats::kLfsPointer);
  if (is_readable_code(mapped.bytes())) return FileKind::kLinked;
  if (is_archive(mapped.bytes())) return FileKind::kArchive;
  return other_code_format(mapped.bytes()).empty() ? FileKind::kData : FileKind::kOtherCode;
}

void take_sizes(File& file, bool seldom_changes) {
  file.kind = kind_of(file.path);
  file.sizes.file = static_cast<int64_t>(fs::file_size(file.path));
  const std::string_view format = other_code_format(MappedFile(file.path).bytes());
  try {
    if (file.has_sections()) {
      file.binary = summarize_binary(file.path);
      file.unmeasured = file.binary.unmeasured;
      file.sizes.file = file.binary.file_bytes;
      file.sizes.ram = file.binary.ram_bytes;
    }
  } catch (const Error&) {
    // WebAssembly still grows, and LLVM refuses what it does not know yet.
    if (!has_whole_wasm_sections(MappedFile(file.path).bytes())) throw;
    file.kind = FileKind::kOtherCode;
  }
  if (file.kind == FileKind::kOtherCode)
    file.unmeasured = fmt::format("it is {}, of a kind that is not read", format);
  file.sizes.sections =
      file.has_sections() && file.unmeasured.empty() ? file.binary.section_bytes : file.sizes.file;
  file.sizes.compressed = seldom_changes ? cached_compressed_size(file.path) : compressed_size(file.path);
  for (const fs::path& member : file.binary.thin_members) file.sizes.compressed += compressed_size(member);
}

std::string last_part(const fs::path& path) {
  return (fs::absolute(path) / "").lexically_normal().parent_path().filename();
}

class Gatherer {
 public:
  Gatherer(const std::vector<fs::path>& paths, const std::vector<fs::path>& ignored) {
    for (const fs::path& path : ignored) {
      std::error_code unreachable;
      if (!path.empty()) ignored_.insert(fs::weakly_canonical(fs::absolute(path), unreachable));
    }
    std::multiset<std::string> last_parts;
    for (const fs::path& path : paths) last_parts.insert(last_part(path));
    for (const fs::path& path : paths) {
      if (!fs::exists(path)) fail("there is nothing to measure at {}: it does not exist", path.string());
      subject_.roots.push_back(fs::canonical(path));
      const std::string name =
          last_parts.count(last_part(path)) == 1 ? last_part(path) : path.lexically_normal().string();
      if (fs::is_directory(path)) {
        add_folder(subject_.roots.back(), paths.size() == 1 ? "" : name);
      } else if (fs::is_regular_file(path)) {
        add({.path = fs::absolute(path), .name = name});
      } else {
        fail("cannot measure {}: it is neither a file nor a folder", path.string());
      }
    }
    subject_.single_file = paths.size() == 1 && !fs::is_directory(paths[0]);
  }

  Subject finish() {
    if (subject_.files.empty())
      fail("there is nothing to measure in {}: it has no files", subject_.roots[0].string());
    const bool seldom_changes = subject_.is_full_build() && subject_.packages[0].has_runtime();
    for (File& file : subject_.files) take_sizes(file, seldom_changes);
    return std::move(subject_);
  }

 private:
  void add_folder(const fs::path& root, const fs::path& prefix) {
    const bool has_manifest = fs::exists(manifest_path(root));
    const Listing listing = list_folder(root);
    check_links(root, listing.broken_links, !has_manifest);
    if (has_manifest || Package{root, std::nullopt, {}}.has_runtime())
      subject_.packages.push_back(open_package(root));
    if (has_manifest) return add_package(subject_.packages.back(), listing, prefix);
    if (listing.files.empty()) fail("there is nothing to measure in {}: it has no files", root.string());
    // A file keeps its own name, rather than that of a link to it.
    for (const bool behind_link : {false, true}) {
      for (const fs::path& name : listing.files) {
        const fs::path real = fs::canonical(root / name);
        if ((real != root / name) == behind_link && !ignored_.contains(real))
          add({.path = root / name, .name = prefix / name, .in_folder = name});
      }
    }
  }

  void add_package(const Package& package, const Listing& listing, const fs::path& prefix) {
    const auto add_own = [&](const fs::path& name, bool counts) {
      add({.path = package.root / name,
           .name = prefix / name,
           .in_folder = name,
           .of_package = true,
           .counts = counts});
    };
    const auto is_static = [](const Binary& binary) { return binary.kind == BinaryKind::kStaticLibrary; };
    const bool only_static = std::ranges::all_of(package.binaries, is_static);
    for (const Binary& binary : package.binaries) {
      const fs::path file = package.root / binary.path;
      if (!suits_extension(MappedFile(file).bytes(), file.extension().string()))
        fail("cannot measure {}: it is not what its name says", printable(file.string()));
      add_own(binary.path, only_static || !is_static(binary));
    }
    if (package.target().system() == Target::System::kWeb && !fs::exists(package.root / "js/whittle.mjs"))
      fail("cannot measure {}: it lacks js/whittle.mjs", package.root.string());
    for (const fs::path& name : listing.files) {
      if (name.extension() == ".debug") continue;
      const bool is_script = package.target().system() == Target::System::kWeb && name.extension() == ".mjs";
      if (is_script || !other_code_format(MappedFile(package.root / name).bytes()).empty())
        add_own(name, true);
    }
  }

  // A file with several names is measured once.
  void add(File file) {
    file.name = as_utf8(file.name);
    const auto [entry, is_new] = index_.try_emplace(fs::canonical(file.path), subject_.files.size());
    if (is_new) return subject_.files.push_back(std::move(file));
    subject_.files[entry->second].counts |= file.counts;
  }

  Subject subject_;
  std::set<fs::path> ignored_;
  std::map<fs::path, size_t> index_;
};

}  // namespace

Sizes Subject::total() const {
  Sizes sum;
  for (const File& file : files) {
    for (const Measure& measure : kMeasures)
      sum.*measure.bytes += file.counts ? file.sizes.*measure.bytes : 0;
  }
  return sum;
}

bool Subject::is_full_build() const {
  return roots.size() == 1 && !packages.empty() && packages[0].manifest &&
         packages[0].manifest->mode == "off";
}

Subject measure(const std::vector<fs::path>& paths, const std::vector<fs::path>& ignored) {
  return Gatherer(paths, ignored).finish();
}

std::string without_version(const std::string& path) {
  const size_t mark = path.rfind(".so.");
  const bool has_version = mark != std::string::npos && path.find('/', mark) == std::string::npos;
  return has_version ? path.substr(0, mark + 3) : path;
}

std::string as_utf8(const std::string& name) {
  if (stats::is_utf8(name)) return name;
  std::string text;
  for (const unsigned char c : name)
    text += c < 0x80 ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
  return text;
}

void check_measurable(const Subject& subject, const Measure& measure) {
  if (measure != kRam && measure != kSections) return;
  const auto has_ram = [](const File& file) { return file.counts && file.is_code(); };
  if (measure == kRam && std::ranges::none_of(subject.files, has_ram))
    fail("cannot measure the RAM of {}: it has no program or library. Name the one that it was made from",
         subject.roots[0].string());
  // Beside linked code, an archive of LTO objects is just one more file that is shipped.
  const bool has_linked_code = std::ranges::any_of(subject.files, [](const File& file) {
    return file.counts && file.kind == FileKind::kLinked && file.unmeasured.empty();
  });
  for (const File& file : subject.files) {
    const bool is_lto = file.unmeasured.find("LTO") != std::string::npos;
    if (!file.counts || file.unmeasured.empty() || (measure != kRam && (has_linked_code || !is_lto)))
      continue;
    fail("cannot measure {}{}: {}{}", measure == kRam ? "the RAM of " : "", printable(file.path.string()),
         file.unmeasured,
         is_lto ? ". Check the program that it is linked into, or compile without -flto" : "");
  }
}

}  // namespace tools::size
