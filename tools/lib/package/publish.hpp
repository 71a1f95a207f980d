// Replaces an earlier output folder with a new one. Each such folder has a list of the files that the command
// wrote; any other file in it belongs to the user and is kept.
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

// Copies `folder` to `destination`, which is replaced atomically. If it cannot be renamed, as for a mount
// point or the current folder, each file is replaced atomically instead.
void publish(const Product& product, const std::filesystem::path& folder,
             const std::filesystem::path& destination);

}  // namespace tools
