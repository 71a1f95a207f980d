// Puts a folder of results in the place of an earlier one. Each lists what the command wrote in it; any other
// file belongs to the user and is kept.
#pragma once

#include <filesystem>

namespace tools {

struct Product {
  const char* noun;
  const char* command;
  const char* list_file;
};

constexpr Product kPackage = {"package", "cc-build", "share/whittle/files.txt"};
constexpr Product kAnnotatedCopy = {"copy", "cc-annotate", "whittle-files.txt"};

// Throws Error unless the path is free, a folder with no files or an earlier product.
void check_destination(const Product& product, const std::filesystem::path& destination);

// Copies `folder`. The destination changes at once and as a whole, unless it cannot be renamed, as for a
// mount point or the current folder: then each file changes at once.
void publish(const Product& product, const std::filesystem::path& folder,
             const std::filesystem::path& destination);

}  // namespace tools
