#include "size/sizes.hpp"

#include <algorithm>

#include "builder/reference.hpp"
#include "elf/elf_file.hpp"
#include "size/compressed.hpp"
#include "size/unseen.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tools::size {
namespace {

Sizes sizes_of(const ElfFile& elf, int64_t compressed) {
  return {elf.file_bytes, elf.unmeasured.empty() ? elf.section_bytes : elf.file_bytes, compressed};
}

// Empty if there is none.
fs::path find_debug_file(const Subject& subject, const fs::path& chosen, const std::string& build_id) {
  if (build_id.size() < 4) return {};
  // A single file may be the library of a package.
  const fs::path own =
      debug_file(subject.single_file ? subject.package.root.parent_path() : subject.package.root, build_id);
  const fs::path tail = own.parent_path().filename() / own.filename();
  for (const fs::path& candidate : {chosen, chosen / ".build-id" / tail, debug_file(chosen, build_id)}) {
    if (!chosen.empty() && fs::is_regular_file(candidate) && read_elf(candidate).build_id == build_id)
      return candidate;
  }
  if (!chosen.empty()) warn("{} has no symbols for the build id {}", chosen.string(), build_id);
  return fs::is_regular_file(own) && read_elf(own).build_id == build_id ? own : fs::path();
}

Package as_package(const fs::path& file) {
  const bool archive = MappedFile(file).bytes().starts_with("!<arch>\n");
  return {fs::absolute(file).parent_path(),
          std::nullopt,
          {{file.filename(), archive ? BinaryKind::kStaticLibrary : BinaryKind::kSharedLibrary}}};
}

// The path of the matching binary in `reference`, or an empty path if there is none.
fs::path counterpart(const Package& reference, const Binary& binary, bool by_file_name) {
  for (const Binary& other : reference.binaries) {
    if (by_file_name ? other.path.filename() == binary.path.filename() : other.path == binary.path)
      return reference.root / other.path;
  }
  return {};
}

}  // namespace

Sizes Subject::total() const {
  Sizes sum;
  for (const Library& library : libraries) {
    if (!library.counts) continue;
    sum.file += library.sizes.file;
    sum.sections += library.sizes.sections;
    sum.compressed += library.sizes.compressed;
  }
  return sum;
}

Subject measure(const fs::path& path, const fs::path& debug) {
  if (!debug.empty() && !fs::exists(debug)) fail("--debug: {} does not exist", debug.string());
  const bool single_file = fs::is_regular_file(path);
  Subject subject{single_file ? as_package(path) : open_package(path), single_file};
  const auto is_archive = [](const Binary& binary) { return binary.kind == BinaryKind::kStaticLibrary; };
  const bool only_archives = std::ranges::all_of(subject.package.binaries, is_archive);
  for (const Binary& binary : subject.package.binaries) {
    const fs::path file = subject.package.root / binary.path;
    const ElfFile elf = read_elf(file);
    subject.libraries.push_back({.binary = binary,
                                 .counts = only_archives || !is_archive(binary),
                                 .sizes = sizes_of(elf, compressed_size(file)),
                                 .pieces = read_pieces(file, find_debug_file(subject, debug, elf.build_id)),
                                 .machine = elf.machine,
                                 .unmeasured = elf.unmeasured});
  }
  if (single_file) check_measured(subject);
  return subject;
}

void check_measured(const Subject& subject) {
  for (const Library& library : subject.libraries) {
    if (!library.counts || library.unmeasured.empty()) continue;
    fail("cannot measure {}: {}{}", (subject.package.root / library.binary.path).string(), library.unmeasured,
         library.unmeasured.find("LTO") == std::string::npos
             ? ""
             : ". Check the program that it is linked into, or compile without -flto");
  }
  if (!subject.single_file) check_nothing_unseen(subject.package);
}

void compare_with_full_build(Subject& subject, const fs::path& chosen) {
  const Package& package = subject.package;
  const bool two_files = subject.single_file && fs::is_regular_file(chosen);
  const Package& reference =
      subject.reference.emplace(two_files ? as_package(chosen) : find_reference(package, chosen));
  for (Library& library : subject.libraries) {
    const fs::path file = two_files ? chosen : counterpart(reference, library.binary, subject.single_file);
    if (file.empty()) {
      warn("{} is not in the full build, so it is not compared", library.name());
      continue;
    }
    const ElfFile full = read_elf(file);
    if (full.machine != library.machine) {
      fail(
          "{} is for another architecture than that of the full build {}: name a matching one with "
          "--reference",
          (package.root / library.binary.path).string(), reference.root.string());
    }
    library.full =
        sizes_of(full, reference.has_runtime() ? cached_compressed_size(file) : compressed_size(file));
  }
  if (std::ranges::none_of(subject.libraries,
                           [](const Library& library) { return library.full.has_value(); })) {
    fail("{} and {} have no library or program in common", package.root.string(), reference.root.string());
  }
  for (const Binary& binary : reference.binaries) {
    if (!subject.single_file && counterpart(package, binary, false).empty())
      subject.missing.push_back(binary);
  }
}

}  // namespace tools::size
