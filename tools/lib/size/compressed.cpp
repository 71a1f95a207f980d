#include "size/compressed.hpp"

#include <zlib.h>

#include <atomic>
#include <future>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::size {
namespace {

// A large file is compressed in blocks, side by side. Each starts with the window that the one before would
// have left, so the sum is within a few bytes a block of one stream's.
constexpr size_t kBlock = size_t{4} << 20;
constexpr size_t kWindow = size_t{1} << MAX_WBITS;

int64_t compressed_block(std::string_view bytes, size_t start) {
  z_stream stream{};
  constexpr int kUsualMemoryLevel = 8;
  if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, -MAX_WBITS, kUsualMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const auto* block = reinterpret_cast<const Bytef*>(bytes.data()) + start;
  if (start > 0) deflateSetDictionary(&stream, block - kWindow, kWindow);
  stream.next_in = const_cast<Bytef*>(block);
  stream.avail_in = static_cast<uInt>(std::min(kBlock, bytes.size() - start));
  std::vector<Bytef> packed(deflateBound(&stream, stream.avail_in));
  stream.next_out = packed.data();
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  return static_cast<int64_t>(stream.total_out);
}

}  // namespace

int64_t compressed_size(const fs::path& file) {
  constexpr int64_t kHeaderAndTrailer = 18;
  const MappedFile mapped(file);
  const size_t blocks = std::max<size_t>((mapped.bytes().size() + kBlock - 1) / kBlock, 1);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    int64_t sum = 0;
    for (size_t block = next++; block < blocks; block = next++)
      sum += compressed_block(mapped.bytes(), block * kBlock);
    return sum;
  };
  std::vector<std::future<int64_t>> others;
  while (others.size() + 1 < std::min<size_t>(blocks, std::thread::hardware_concurrency()))
    others.push_back(std::async(std::launch::async, work));
  int64_t size = kHeaderAndTrailer + work();
  for (std::future<int64_t>& other : others) size += other.get();
  return size;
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
