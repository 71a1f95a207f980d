#include "base/file.hpp"

#include <cc/gates.h>

#include CC_DOMAIN(features)

namespace whittle {
namespace {

constexpr size_t kChunk = size_t{16} << 10;
// Only files of external weights are closed before their last read.
constexpr bool kReopens = CC_KEPT(features, "external_data");

}  // namespace

File::~File() {
  if (copy_ != nullptr) platform::release_pages(copy_, reserved());
  close();
}

void File::close() {
  if (descriptor_ != platform::kNoFile) platform::close_file(descriptor_);
  descriptor_ = platform::kNoFile;
}

Status File::error(const char* cause) const {
  return fail(
      cause == nullptr && platform::last_error_is_lack_of_memory() ? Code::out_of_memory : Code::io_error,
      "cannot read '%s': %s", path_, cause != nullptr ? cause : platform::last_error());
}

Status File::stat(Version& version) const {
  if (descriptor_ == platform::kNoFile || !platform::read_version(descriptor_, version))
    return error(nullptr);
  if (!is_addressable(version.size)) return error("it is too large for a 32-bit system");
  return version.is_regular ? Status() : error("it is not a regular file");
}

Status File::open(const char* path) { return adopt(path, platform::open_file(path)); }

Status File::adopt(const char* path, platform::Descriptor descriptor) {
  path_ = path;
  descriptor_ = descriptor;
  TRY(stat(version_));
  platform::outwait_writes(descriptor_, version_);
  return {};
}

Status File::compare(const Version& now, bool may_be_replaced) const {
  const bool unchanged =
      now.device == version_.device && now.inode == version_.inode && now.size == version_.size &&
      now.modified == version_.modified &&
      (now.changed == version_.changed || (may_be_replaced && now.links != version_.links));
  return unchanged ? Status() : error("it changed while the model was loading");
}

Status File::check_unchanged(bool may_be_replaced) const {
  if (kReopens && descriptor_ == platform::kNoFile) return read(0, nullptr, 0);
  Version now{};
  TRY(stat(now));
  return compare(now, may_be_replaced);
}

Status File::read(size_t offset, void* to, size_t size) const {
  if (kReopens && descriptor_ == platform::kNoFile) {
    File reopened;
    TRY(reopened.open(path_));
    TRY(compare(reopened.version_, false));
    return reopened.read(offset, to, size);
  }
  for (size_t done = 0; done < size;) {
    const ptrdiff_t got =
        platform::read_at(descriptor_, offset + done, static_cast<char*>(to) + done, size - done);
    if (got <= 0) return error(got == 0 ? "it is shorter than the model says" : nullptr);
    done += got;
  }
  return {};
}

size_t File::reserved() const { return size() + size() / kChunk + 1; }

Status File::reserve_copy(Bytes& copy) {
  copy_ = static_cast<uint8_t*>(platform::reserve_pages(reserved()));
  if (copy_ == nullptr) return error(nullptr);
  if (!platform::kPagesAreZero) zero_bytes(copy_ + size(), reserved() - size());
  copy = {copy_, size()};
  return {};
}

Status File::fill(Bytes part) const {
  // The data of a tensor without elements may point nowhere.
  if (part.empty()) return {};
  const size_t end = part.end() - copy_;
  for (size_t at = (part.begin() - copy_) / kChunk * kChunk; at < end; at += kChunk) {
    uint8_t& filled = copy_[size() + at / kChunk];
    if (filled != 0) continue;
    filled = 1;
    TRY(read(at, copy_ + at, min(kChunk, size() - at)));
  }
  return {};
}

void File::empty_copy() const { platform::empty_pages(copy_, reserved()); }

}  // namespace whittle
