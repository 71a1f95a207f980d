// The protobuf wire format.
#pragma once

#include "base/file.hpp"
#include "base/region.hpp"

namespace whittle {

// A field is identified by its tag, which combines its number and its encoding. A known number with an
// unexpected encoding is therefore an unknown field.
enum WireType : uint8_t { kVarint, kFixed64, kBytes, kGroupStart, kGroupEnd, kFixed32 };
constexpr uint8_t tag_of(int number, WireType encoding = kBytes) { return number << 3 | encoding; }

// The state of parsing one file. Malformed bytes end the loop over fields and set `damaged`, which the reader
// checks when it is done.
struct Wire {
  // Copies the characters to the region, with a NUL.
  const char* text(Bytes characters);
  // Reads `part` from the file, if there is one. Call this before looking at any bytes.
  void fill(Bytes part);

  // The work of parsing counts against this region's allowance, since a function's body is parsed anew for
  // each call.
  Region& region;
  // The file that the bytes are the copy of, if any.
  const File* file;
  bool damaged = false;
  // Set if a part of the file could not be read, and so holds zeros.
  bool unreadable = false;
};

struct Message {
  // It may be present and yet empty.
  bool present() const { return bytes.begin() != nullptr; }

  // The last string with this tag; empty if there is none.
  Bytes chars(uint32_t tag) const;
  // The same as a copy in the region, with a NUL.
  const char* text(uint32_t tag) const;
  // The last number with this tag, or 0.
  uint64_t number(uint32_t tag) const;
  // Returns all parts of the message with this tag. `rivals` has a bit for the number of each field in the
  // same oneof. Such a field discards the parts that came before it.
  Message child(uint32_t tag, uint32_t rivals = 0) const;

  Wire* wire = nullptr;
  Bytes bytes = {};
  // A message that is not repeated may occur in several parts, which protobuf treats as if they were
  // concatenated.
  Message* next = nullptr;
};

// Steps through the fields of a message: `for (Fields field(message); field.next();) ...`.
class Fields {
 public:
  explicit Fields(const Message& parent);

  bool next();
  // To the next field with this tag.
  bool next(uint32_t wanted);
  // Reads and returns the contents of a string field. `message.bytes` may not be filled from the file yet.
  Bytes chars() const;
  // If this is the repeated field with this tag, packed or not, moves its next number to `value`. It changes
  // `tag`.
  bool take_number(uint32_t item_tag);

  // The field's contents: `message` if it is length-delimited, and `value` otherwise.
  Message message;
  uint64_t value = 0;
  uint32_t tag = 0;

 private:
  // Takes a number off the front of `from`.
  bool read_number(Bytes& from, uint32_t encoding);

  // What is left of this part of the parent, and the parts after it.
  Bytes rest_;
  const Message* next_part_;
};

bool same(Bytes a, Bytes b);
bool spells(Bytes bytes, const char* text);

}  // namespace whittle
