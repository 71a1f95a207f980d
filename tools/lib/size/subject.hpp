// What is measured: the files that some paths stand for, with their sizes.
#pragma once

#include <optional>
#include <vector>

#include "binary/pieces.hpp"
#include "binary/summary.hpp"
#include "package/package.hpp"
#include "size/measures.hpp"

namespace tools::size {

// kOtherCode is code whose sections are not read, such as LLVM bitcode.
enum class FileKind : uint8_t { kLinked, kArchive, kOtherCode, kData };

struct File {
  std::filesystem::path path;
  // In reports and baselines. It leaves out the folders above the path that was given.
  std::string name;
  std::string in_folder{};  // its path within the given folder; empty if it was given itself
  bool of_package = false;  // the folder has a manifest
  FileKind kind = FileKind::kData;
  // Whether it counts toward budgets and baselines. A package's static library does not, if the package also
  // has a shared library or a program.
  bool counts = true;
  Sizes sizes{};
  std::optional<Sizes> before{};  // in the reference
  BinarySummary binary{};
  // Why the sections of this code are not known, if so. The whole file then counts as sections.
  std::string unmeasured{};
  std::vector<Piece> pieces{};  // see attribution.hpp

  [[nodiscard]] bool is_code() const { return kind != FileKind::kData; }
  [[nodiscard]] bool has_sections() const { return kind == FileKind::kLinked || kind == FileKind::kArchive; }
};

struct Subject {
  std::vector<std::filesystem::path> roots{};  // the given paths, canonical
  bool single_file = false;
  std::vector<Package> packages{};  // the given folders that have a manifest or the runtime
  std::vector<File> files{};

  // The sum over the files that count.
  [[nodiscard]] Sizes total() const;
  [[nodiscard]] bool is_full_build() const;
};

// A path is a file, a package, which stands for its libraries and programs, or another folder, which stands
// for all that is in it but the `ignored` files. Throws Error.
Subject measure(const std::vector<std::filesystem::path>& paths,
                const std::vector<std::filesystem::path>& ignored = {});

// libfoo.so.1.2 and libfoo.so.1.3 are one library.
std::string without_version(const std::string& path);

// JSON holds only UTF-8, so the other bytes of a name in another encoding are written as \xe9.
std::string as_utf8(const std::string& name);

// Throws Error if a limit on this measure would miss code that counts.
void check_measurable(const Subject& subject, const Measure& measure);

}  // namespace tools::size
