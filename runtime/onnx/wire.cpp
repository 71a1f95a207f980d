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

// No field has the number 0, so these tags can mark a field whose numbers are taken, or are being unpacked.
constexpr uint32_t kTaken = 0;
constexpr uint32_t kUnpacking = 1;

Bytes after(Bytes bytes, size_t count) { return {bytes.begin() + count, bytes.size() - count}; }

}  // namespace

Fields::Fields(const Message& parent) : message{parent.wire}, rest_(parent.bytes), next_part_(parent.next) {}

bool Fields::read_number(Bytes& from, uint32_t encoding) {
  const Bytes bytes = from;
  uint64_t number = 0;
  size_t size = 0;
  bool complete = false;
  if (encoding == kVarint || encoding == kBytes) {
    for (; !complete && size < min(bytes.size(), 10); ++size) {
      number |= uint64_t{bytes[size] & 0x7FU} << 7 * size;
      complete = bytes[size] < 0x80;
    }
  } else if (encoding == kFixed32 && bytes.size() >= 4) {
    __builtin_memcpy(&number, bytes.begin(), size = 4);
    complete = true;
  } else if (encoding == kFixed64 && bytes.size() >= 8) {
    __builtin_memcpy(&number, bytes.begin(), size = 8);
    complete = true;
  }
  value = number;
  from = after(bytes, size);
  if (!complete) message.wire->damaged = true;
  return complete;
}

bool Fields::next() {
  Wire& wire = *message.wire;
  // ONNX has no groups, so each is an unknown field, and is skipped with all that it holds.
  for (size_t open_groups = 0;;) {
    wire.region.spend(kFieldCost);
    if (wire.region.heap().load_failed()) return false;
    if (rest_.empty() && open_groups == 0) {
      if (next_part_ == nullptr) return false;
      rest_ = next_part_->bytes;
      next_part_ = next_part_->next;
      continue;
    }
    wire.fill({rest_.begin(), min(rest_.size(), kLongestHeader)});
    if (!read_number(rest_, kVarint)) break;
    tag = static_cast<uint32_t>(value);
    const uint32_t encoding = tag & 7;
    if (tag == encoding) break;
    if (encoding == kGroupStart) {
      ++open_groups;
    } else if (encoding == kGroupEnd && open_groups > 0) {
      --open_groups;
    } else {
      if (!read_number(rest_, encoding)) break;
      const uint64_t size = encoding == kBytes ? value : 0;
      if (size > rest_.size()) break;
      message.bytes = {rest_.begin(), static_cast<size_t>(size)};
      rest_ = after(rest_, size);
      if (open_groups == 0) return true;
    }
  }
  wire.damaged = true;
  return false;
}

bool Fields::next(uint32_t wanted) {
  while (next()) {
    if (tag == wanted) return true;
  }
  return false;
}

Bytes Fields::chars() const {
  message.wire->region.spend(message.bytes.size());
  message.wire->fill(message.bytes);
  return message.bytes;
}

bool Fields::take_number(uint32_t item_tag) {
  if (tag == item_tag) {
    tag = kTaken;
    return true;
  }
  if (tag == ((item_tag & ~7U) | kBytes)) {
    chars();
    tag = kUnpacking;
  }
  return tag == kUnpacking && !message.bytes.empty() && read_number(message.bytes, item_tag & 7);
}

void Wire::fill(Bytes part) {
  if (file == nullptr) return;
  const Status status = file->fill(part);
  if (status.ok()) return;
  unreadable = true;
  status.discard();
}

const char* Wire::text(Bytes characters) {
  return characters.empty() ? "" : region.copy_text(characters.begin(), characters.size());
}

Bytes Message::chars(uint32_t tag) const {
  Bytes found;
  for (Fields field(*this); field.next(tag);) found = field.chars();
  return found;
}

const char* Message::text(uint32_t tag) const { return wire->text(chars(tag)); }

uint64_t Message::number(uint32_t tag) const {
  uint64_t found = 0;
  for (Fields field(*this); field.next(tag);) found = field.value;
  return found;
}

Message Message::child(uint32_t tag, uint32_t rivals) const {
  Message first{wire};
  Message* last = nullptr;
  for (Fields field(*this); field.next();) {
    if (field.tag == tag) {
      last = last == nullptr ? &first : (last->next = wire->region.make<Message>());
      last->bytes = field.message.bytes;
    } else if ((field.tag & 7) == kBytes && field.tag >> 3 < 32 && (rivals >> (field.tag >> 3) & 1) != 0) {
      first = {wire};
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
