// Reading files that another process may be writing.
#pragma once

#include "base/basics.hpp"
#include "base/status.hpp"
#include "platform/system.hpp"

namespace whittle {

using Bytes = Span<const uint8_t>;

// A regular file, as it was when it was opened. It is read rather than mapped, because touching the mapping
// of a truncated file kills the process.
class File {
 public:
  File() = default;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // `path` must outlive the file.
  Status open(const char* path);
  // Like open(), for a descriptor that the caller opened. It may be kNoFile if that failed.
  Status adopt(const char* path, platform::Descriptor descriptor);
  // Gives up the descriptor, since a model may have more files than a process may keep open. Each later read
  // reopens the file, and fails if it has changed.
  void close();
  const char* path() const { return path_; }
  size_t size() const { return version_.size; }
  Status read(size_t offset, void* to, size_t size) const;
  // Fails if the file has changed since it was opened, so that the reads so far may mix two versions. With
  // `may_be_replaced`, it is no error if another file has taken this one's name, which leaves the contents
  // intact.
  Status check_unchanged(bool may_be_replaced) const;

  // Reserves addresses for a copy of the file, until the file is destroyed. They hold zeros, and take no
  // memory, until they are filled.
  Status reserve_copy(Bytes& copy);
  // Reads `part`, a range of the copy, from the file. No byte is read twice, so filled bytes never change.
  Status fill(Bytes part) const;
  // Gives the copy's memory back. It may be filled again.
  void empty_copy() const;

 private:
  using Version = platform::FileVersion;

  Status stat(Version& version) const;
  Status compare(const Version& now, bool may_be_replaced) const;
  Status error(const char* cause) const;
  size_t reserved() const;

  const char* path_ = "";
  platform::Descriptor descriptor_ = platform::kNoFile;
  Version version_{};
  // The copy of the file, followed by a flag for each chunk that is set once the chunk is filled.
  uint8_t* copy_ = nullptr;
};

}  // namespace whittle
