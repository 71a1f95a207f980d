#include "size/compressed.hpp"

#include <zlib.h>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::size {

int64_t compressed_size(const fs::path& file) {
  constexpr int64_t kGzipBeyondZlib = 12;  // the two differ only in their header and trailer
  const MappedFile mapped(file);
  uLongf size = compressBound(mapped.bytes().size());
  std::vector<Bytef> packed(size);
  const auto* bytes = reinterpret_cast<const Bytef*>(mapped.bytes().data());
  if (compress2(packed.data(), &size, bytes, mapped.bytes().size(), Z_BEST_COMPRESSION) != Z_OK)
    throw std::bad_alloc();
  return static_cast<int64_t>(size) + kGzipBeyondZlib;
}

int64_t cached_compressed_size(const fs::path& file) {
  // A link's target holds the number, since a link is written whole or not at all. A cache that is missing or
  // cannot be written only costs time.
  fs::path note = sha256(sha256_of_file(file) + zlibVersion());
  try {
    note = layout::cache() / "compressed" / note;
  } catch (const Error&) {
    return compressed_size(file);
  }
  std::error_code ignored;
  if (const auto known = parse_number<int64_t>(fs::read_symlink(note, ignored).string())) return *known;
  const int64_t size = compressed_size(file);
  fs::create_directories(note.parent_path(), ignored);
  fs::create_symlink(std::to_string(size), note, ignored);
  return size;
}

}  // namespace tools::size
