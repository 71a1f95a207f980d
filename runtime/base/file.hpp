// Reading files that another process may be writing.
#pragma once

#include "base/basics.hpp"
#include "base/status.hpp"
#include "platform/system.hpp"

namespace whittle {

using Bytes = Span<const uint8_t>;

// One version of a regular file. It is read, never mapped: touching the mapping of a file that was truncated
// kills the process.
class File {
 public:
  File() = default;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // `path` must outlive the file.
  Status open(const char* path);
  // The same, for a file that the caller opened, or failed to.
  Status adopt(const char* path, platform::Descriptor descriptor);
  // From now on each read opens the file anew, and fails if it has changed. A model may have more files than
  // a process may keep open.
  void close();
  const char* path() const { return path_; }
  size_t size() const { return version_.size; }
  Status read(size_t offset, void* to, size_t size) const;
  // Fails if what was read so far may be of several versions. With `may_be_replaced`, another file may have
  // taken this one's name, which leaves its contents as they were.
  Status check_unchanged(bool may_be_replaced) const;

  // Reserves addresses for a copy of the file, until the file is destroyed. They hold zeros, and take no
  // memory, until they are filled.
  Status reserve_copy(Bytes& copy);
  // `part` lies in the copy. No byte is read twice, so one that was filled stays as it is.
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
  // Followed by a flag for each chunk, set once it is filled.
  uint8_t* copy_ = nullptr;
};

}  // namespace whittle
