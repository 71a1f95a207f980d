#include "support/input_relay.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "support/error.hpp"

namespace tools {
namespace {

using Block = std::array<char, 65536>;

// All that has come in so far, in a file without a name.
struct Spool {
  Spool() {
    const TemporaryFolder folder;
    file = Descriptor(open((folder.path() / "input").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (file.get() < 0) fail("cannot keep standard input: {}", errno_text());
  }

  void take_more() {
    Block block{};
    const ssize_t count = read(STDIN_FILENO, block.data(), block.size());
    if (count < 0 && errno == EAGAIN) return;
    if (count < 0) fail("cannot read standard input: {}", errno_text());
    if (write(file.get(), block.data(), static_cast<size_t>(count)) != count)
      fail("cannot keep standard input: the folder for temporary files is full");
    size += count;
    complete = count == 0;
  }

  Descriptor file;
  off_t size = 0;
  bool complete = false;
};

Spool& spool() {
  static Spool kept;
  return kept;
}

}  // namespace

Descriptor InputRelay::connect() {
  struct stat status{};
  if (fstat(STDIN_FILENO, &status) != 0 || isatty(STDIN_FILENO) != 0) return Descriptor();
  if (S_ISREG(status.st_mode)) {
    static const off_t kStart = lseek(STDIN_FILENO, 0, SEEK_CUR);
    lseek(STDIN_FILENO, kStart, SEEK_SET);
    return Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  }
  if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) return Descriptor();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot create a pipe: {}", errno_text());
  reader_ = Descriptor(ends[0]);
  writer_ = Descriptor(ends[1]);
  fcntl(writer_.get(), F_SETFL, O_NONBLOCK);
  return Descriptor(fcntl(reader_.get(), F_DUPFD_CLOEXEC, 0));
}

pollfd InputRelay::awaited() const {
  if (writer_.get() >= 0 && sent_ == spool().size && !spool().complete) return {STDIN_FILENO, POLLIN, 0};
  return {writer_.get(), POLLOUT, 0};
}

void InputRelay::advance() {
  Spool& kept = spool();
  if (sent_ < kept.size) {
    Block block{};
    const ssize_t count = pread(kept.file.get(), block.data(), block.size(), sent_);
    if (count <= 0) fail("cannot repeat standard input: {}", errno_text());
    sent_ += std::max<ssize_t>(0, write(writer_.get(), block.data(), static_cast<size_t>(count)));
  } else if (kept.complete) {
    writer_ = Descriptor();
  } else {
    kept.take_more();
  }
}

}  // namespace tools
