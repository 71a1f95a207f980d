// The sizes of a package's libraries and programs, or of a single file, beside those of the full build.
#pragma once

#include <optional>
#include <vector>

#include "elf/pieces.hpp"
#include "package/package.hpp"

namespace tools::size {

struct Sizes {
  int64_t file = 0;
  int64_t sections = 0;
  int64_t compressed = 0;  // by gzip -9
};

struct Library {
  Binary binary;
  // Whether it counts toward budgets and baselines. A static library does not, if the package also has a
  // shared library or a program.
  bool counts = true;
  Sizes sizes{};
  std::optional<Sizes> full{};
  std::vector<Piece> pieces{};
  int machine = 0;
  // Why the sections could not be measured, if so. The whole file then counts as sections.
  std::string unmeasured{};

  [[nodiscard]] std::string name() const { return binary.path.string(); }
};

struct Subject {
  Package package;  // a single file is treated as a package in its folder, without a manifest
  bool single_file = false;
  std::vector<Library> libraries{};
  std::optional<Package> reference{};
  std::vector<Binary> missing{};  // those of the reference that the package lacks

  // The sum over the counted libraries.
  [[nodiscard]] Sizes total() const;
};

// `debug` is a debug file, a folder with .build-id in it, or empty for the package's own. Throws Error.
Subject measure(const std::filesystem::path& path, const std::filesystem::path& debug);

// Throws Error if any counted code could not be measured, since a budget or baseline would then miss it.
void check_measured(const Subject& subject);

// Adds the sizes of the full build, which is `chosen` if that is not empty. Throws Error if the subject and
// the full build have no binary in common, or differ in architecture.
void compare_with_full_build(Subject& subject, const std::filesystem::path& chosen);

}  // namespace tools::size
