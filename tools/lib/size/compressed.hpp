// The size that a file has after gzip -9.
#pragma once

#include "package/package.hpp"

namespace tools::size {

int64_t compressed_size(const std::filesystem::path& file);

// Starts to compress the package's binaries on other threads. Compressing is most of a size check's time, and
// can be done while models run. compressed_size() takes such a result only for the very same bytes.
void compress_ahead(const Package& package);

}  // namespace tools::size
