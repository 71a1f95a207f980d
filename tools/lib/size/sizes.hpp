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
  // Budgets and baselines pass over a static archive that comes with a shared library or a program.
  bool counts = true;
  Sizes sizes{};
  std::optional<Sizes> full{};
  std::vector<Piece> pieces{};
  int machine = 0;
  std::string unmeasured{};  // why its sections are not known, in which case the whole file stands for them

  [[nodiscard]] std::string name() const { return binary.path.string(); }
};

struct Subject {
  Package package;  // a single file stands as a package of its folder, without a manifest
  bool single_file = false;
  std::vector<Library> libraries{};
  std::optional<Package> reference{};
  std::vector<Binary> missing{};  // those of the reference that the package lacks

  // Of the gated libraries together.
  [[nodiscard]] Sizes total() const;
};

// `debug` is a debug file, a folder with .build-id in it, or empty for the package's own. Throws Error.
Subject measure(const std::filesystem::path& path, const std::filesystem::path& debug);

// For a budget or a baseline. Throws Error if any code that is gated could not be measured.
void check_measured(const Subject& subject);

// Throws Error if they have nothing in common, or differ in architecture.
void compare_with_full_build(Subject& subject, const std::filesystem::path& chosen);

}  // namespace tools::size
