// Reading files.
#pragma once

#include "base/basics.hpp"
#include "base/status.hpp"

namespace whittle {

using Bytes = Span<const uint8_t>;

// A regular file, open for reading.
class File {
 public:
  File() = default;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // `path` must outlive the file.
  Status open(const char* path);
  size_t size() const { return size_; }
  // Valid until the file is destroyed.
  Status map(Bytes& bytes);
  Status read(size_t offset, void* to, size_t size) const;

 private:
  Status error(const char* cause) const;

  const char* path_ = "";
  int descriptor_ = -1;
  size_t size_ = 0;
  void* mapping_ = nullptr;
};

}  // namespace whittle
