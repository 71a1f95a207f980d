#include "onnx/wire.hpp"

#include <bit>

#include "base/dtype.hpp"

namespace whittle {

static_assert(std::endian::native == std::endian::little, "numbers are copied from the file as they are");

bool Fields::read_number(Encoding encoding) {
  value = 0;
  if (encoding == kVarint) {
    for (int shift = 0; shift < 64 && at_ != end_; shift += 7) {
      const uint8_t byte = *at_++;
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return true;
    }
  } else if (const ptrdiff_t size = encoding == kFixed32 ? 4 : 8;
             (encoding == kFixed32 || encoding == kFixed64) && end_ - at_ >= size) {
    copy_bytes(&value, at_, size);
    at_ += size;
    return true;
  }
  *damaged_ = true;
  return false;
}

bool Fields::next() {
  bytes = {};
  if (at_ == end_ || !read_number(kVarint)) return false;
  number = static_cast<uint32_t>(value >> 3);
  encoding_ = static_cast<Encoding>(value & 7);
  if (!read_number(encoding_ == kBytes ? kVarint : encoding_)) return false;
  if (number == 0 || (encoding_ == kBytes && value > static_cast<uint64_t>(end_ - at_))) {
    *damaged_ = true;
    return false;
  }
  if (encoding_ == kBytes) {
    bytes = {at_, value};
    at_ += value;
    value = 0;
  }
  return true;
}

void Fields::numbers(Encoding item, FunctionRef<void(uint64_t)> take) const {
  if (encoding_ != kBytes) take(value);
  for (Fields packed(bytes, *damaged_); packed.at_ != packed.end_ && packed.read_number(item);)
    take(packed.value);
}

bool spells(Bytes bytes, const char* text) {
  return String{reinterpret_cast<const char*>(bytes.begin()), bytes.size()} ==
         String{text, __builtin_strlen(text)};
}

}  // namespace whittle
