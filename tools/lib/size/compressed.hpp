// The size that a file has after gzip -9.
#pragma once

#include <cstdint>
#include <filesystem>

namespace tools::size {

int64_t compressed_size(const std::filesystem::path& file);

// The same for a library of the runtime's full build, which is large, seldom changes, and is held to no
// limit. The result is kept in the cache under the hash of the file's bytes.
int64_t cached_compressed_size(const std::filesystem::path& file);

}  // namespace tools::size
