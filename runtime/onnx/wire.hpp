// The protobuf wire format.
#pragma once

#include "base/file.hpp"
#include "base/region.hpp"

namespace whittle {

// A field is identified by its tag, which combines its number and its encoding. A known number with an
// unexpected encoding is therefore an unknown field.
enum Encoding : uint8_t { kVarint, kFixed64, kBytes, kGroupStart, kGroupEnd, kFixed32 };
constexpr uint8_t tag_of(int number, Encoding encoding = kBytes) { return number << 3 | encoding; }

// A message that is not repeated may occur in several parts, which protobuf treats as if they were
// concatenated.
struct Message {
  Message() = default;
  Message(Bytes only_part) : bytes(only_part) {}  // NOLINT(google-explicit-constructor): the usual case
  // It may be present and yet empty.
  bool present() const { return bytes.begin() != nullptr; }

  Bytes bytes;
  Message* next = nullptr;
};

// The state of parsing one file. Malformed bytes end the loop over fields and set `damaged`, which the reader
// checks when it is done.
struct Wire {
  // The last string with this tag; empty if there is none.
  Bytes chars(const Message& message, uint32_t tag);
  // These copy a string to the region, with a NUL: the last string with this tag, or the given characters.
  const char* text(const Message& message, uint32_t tag);
  const char* text(Bytes characters);
  // The last number with this tag, or 0.
  uint64_t number(const Message& message, uint32_t tag);
  // Returns all parts of the message with this tag. `rivals` has a bit for the number of each field in the
  // same oneof. Such a field discards the parts that came before it.
  Message child(const Message& message, uint32_t tag, uint32_t rivals = 0);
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

// Steps through the fields of a message: `for (Fields field(wire, message); field.next();) ...`.
class Fields {
 public:
  Fields(Wire& wire, const Message& message)
      : wire_(wire), at_(message.bytes.begin()), end_(message.bytes.end()), next_part_(message.next) {}

  bool next();
  // To the next field with this tag.
  bool next(uint32_t wanted);
  // Reads and returns the contents of a string field. `bytes` alone may not be filled from the file yet.
  Bytes chars() const;
  // If this is the repeated field with this tag, packed or not, calls `take` with each of its numbers.
  void numbers(uint32_t item_tag, FunctionRef<void(uint64_t)> take) const;

  uint32_t tag = 0;
  // The field's contents: `bytes` if it is length-delimited, and `value` otherwise.
  uint64_t value = 0;
  Bytes bytes;

 private:
  bool read_number(uint32_t encoding);

  Wire& wire_;
  const uint8_t* at_;
  const uint8_t* end_;
  const Message* next_part_;
};

bool same(Bytes a, Bytes b);
bool spells(Bytes bytes, const char* text);

}  // namespace whittle
