#include "onnx/wire.hpp"

#include <bit>

#include "base/dtype.hpp"

namespace whittle {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are copied from the file as they are");

// A field's header is at most two varints: its tag, and its length or value.
constexpr size_t kLongestHeader = 20;
// What stepping over a field costs from the region's allowance. Building that many bytes of the graph takes
// about as long.
constexpr size_t kFieldCost = 6;

}  // namespace

bool Fields::read_number(uint32_t encoding) {
  value = 0;
  if (encoding == kVarint || encoding == kBytes) {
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
  wire_.damaged = true;
  return false;
}

bool Fields::next() {
  // ONNX has no groups, so each is an unknown field, and is skipped with all that it holds.
  for (size_t open_groups = 0;;) {
    wire_.region.spend(kFieldCost);
    if (wire_.region.heap().load_failed()) return false;
    if (at_ == end_ && open_groups == 0) {
      if (next_part_ == nullptr) return false;
      at_ = next_part_->bytes.begin();
      end_ = next_part_->bytes.end();
      next_part_ = next_part_->next;
      continue;
    }
    wire_.fill({at_, min(static_cast<size_t>(end_ - at_), kLongestHeader)});
    if (!read_number(kVarint)) break;
    tag = static_cast<uint32_t>(value);
    const uint32_t encoding = tag & 7;
    if (tag == encoding) break;
    if (encoding == kGroupStart) {
      ++open_groups;
    } else if (encoding == kGroupEnd && open_groups > 0) {
      --open_groups;
    } else {
      if (!read_number(encoding)) break;
      if (encoding == kBytes && value > static_cast<uint64_t>(end_ - at_)) break;
      bytes = {at_, encoding == kBytes ? value : 0};
      at_ = bytes.end();
      if (open_groups == 0) return true;
    }
  }
  wire_.damaged = true;
  return false;
}

bool Fields::next(uint32_t wanted) {
  while (next()) {
    if (tag == wanted) return true;
  }
  return false;
}

Bytes Fields::chars() const {
  wire_.region.spend(bytes.size());
  wire_.fill(bytes);
  return bytes;
}

void Fields::numbers(uint32_t item_tag, FunctionRef<void(uint64_t)> take) const {
  if (tag == item_tag) take(value);
  if (tag != ((item_tag & ~7U) | kBytes)) return;
  for (Fields packed(wire_, chars()); packed.at_ != packed.end_ && packed.read_number(item_tag & 7);)
    take(packed.value);
}

void Wire::fill(Bytes part) {
  if (file == nullptr) return;
  const Status status = file->fill(part);
  if (status.ok()) return;
  status.discard();
  unreadable = true;
}

Bytes Wire::chars(const Message& message, uint32_t tag) {
  Bytes found;
  for (Fields field(*this, message); field.next(tag);) found = field.chars();
  return found;
}

const char* Wire::text(Bytes characters) {
  return characters.empty() ? "" : region.copy_text(characters.begin(), characters.size());
}

const char* Wire::text(const Message& message, uint32_t tag) { return text(chars(message, tag)); }

uint64_t Wire::number(const Message& message, uint32_t tag) {
  uint64_t found = 0;
  for (Fields field(*this, message); field.next(tag);) found = field.value;
  return found;
}

Message Wire::child(const Message& message, uint32_t tag, uint32_t rivals) {
  Message first;
  Message* last = nullptr;
  for (Fields field(*this, message); field.next();) {
    if (field.tag == tag) {
      last = last == nullptr ? &first : (last->next = region.make<Message>());
      last->bytes = field.bytes;
    } else if ((field.tag & 7) == kBytes && field.tag >> 3 < 32 && (rivals >> (field.tag >> 3) & 1) != 0) {
      first = {};
      last = nullptr;
    }
  }
  return first;
}

bool same(Bytes a, Bytes b) {
  return String{reinterpret_cast<const char*>(a.begin()), a.size()} ==
         String{reinterpret_cast<const char*>(b.begin()), b.size()};
}

bool spells(Bytes bytes, const char* text) {
  return same(bytes, {reinterpret_cast<const uint8_t*>(text), __builtin_strlen(text)});
}

}  // namespace whittle
