// Zip files, for numpy's arrays and Python's wheels.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tools {

struct ZipEntry {
  std::string name;
  std::string bytes;
  unsigned mode = 0100644;  // as in stat(), with the kind of file
};

enum class Compression : uint8_t { kNone, kDeflate };

// Equal entries give equal bytes. Throws Error.
std::string zip_bytes(const std::vector<ZipEntry>& entries, Compression compression);

// Calls `visit` for each entry. Returns false if the file is no zip file, or is cut short. Throws Error.
bool read_zip(const std::filesystem::path& file, const std::function<void(const ZipEntry&)>& visit);

}  // namespace tools
