#include "base/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace whittle {

File::~File() {
  if (mapping_ != nullptr) munmap(mapping_, size_);
  if (descriptor_ >= 0) close(descriptor_);
}

Status File::error(const char* cause) const {
  return fail(errno == ENOMEM ? Code::out_of_memory : Code::io_error, "cannot read '%s': %s", path_,
              cause != nullptr ? cause : std::strerror(errno));
}

Status File::open(const char* path) {
  path_ = path;
  errno = 0;
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  descriptor_ = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status;
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) return error(nullptr);
  if (!S_ISREG(status.st_mode)) return error("it is not a regular file");
  size_ = status.st_size;
  return {};
}

Status File::map(Bytes& bytes) {
  if (size_ > 0) {
    void* mapping = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (mapping == MAP_FAILED) return error(nullptr);
    mapping_ = mapping;
  }
  bytes = {static_cast<const uint8_t*>(mapping_), size_};
  return {};
}

Status File::read(size_t offset, void* to, size_t size) const {
  for (size_t done = 0; done < size;) {
    errno = 0;
    const ssize_t got =
        pread(descriptor_, static_cast<char*>(to) + done, size - done, static_cast<off_t>(offset + done));
    if (got > 0) {
      done += got;
    } else if (errno != EINTR) {
      return error(got == 0 ? "it is shorter than the model says" : nullptr);
    }
  }
  return {};
}

}  // namespace whittle
