#include "size/compressed.hpp"

#include <pthread.h>
#include <zlib.h>

#include <csignal>
#include <future>
#include <map>

#include "support/files.hpp"
#include "support/sha256.hpp"

namespace tools::size {
namespace {

int64_t gzip_size(std::string_view bytes) {
  constexpr int64_t kGzipBeyondZlib = 12;  // the two differ only in their header and trailer
  uLongf size = compressBound(bytes.size());
  std::vector<Bytef> packed(size);
  if (compress2(packed.data(), &size, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(),
                Z_BEST_COMPRESSION) != Z_OK)
    throw std::bad_alloc();
  return static_cast<int64_t>(size) + kGzipBeyondZlib;
}

// By the hash of the bytes.
std::map<std::string, std::shared_future<int64_t>>& started() {
  static std::map<std::string, std::shared_future<int64_t>> results;
  return results;
}

}  // namespace

int64_t compressed_size(const fs::path& file) {
  const MappedFile mapped(file);
  const auto found = started().empty() ? started().end() : started().find(sha256(mapped.bytes()));
  return found != started().end() ? found->second.get() : gzip_size(mapped.bytes());
}

void compress_ahead(const Package& package) {
  std::map<std::string, std::string> files;
  for (const Binary& binary : package.binaries) {
    std::string bytes = read_file(package.root / binary.path);
    if (std::string hash = sha256(bytes); !started().contains(hash))
      files[std::move(hash)] = std::move(bytes);
  }
  // The main thread waits for signals, so the new ones must not take any.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (auto& [hash, bytes] : files)
    started()[hash] = std::async(std::launch::async | std::launch::deferred, gzip_size, std::move(bytes));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace tools::size
