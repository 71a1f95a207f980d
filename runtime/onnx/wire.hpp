// The protobuf wire format.
#pragma once

#include "base/file.hpp"

namespace whittle {

// Steps through the fields of a message: `for (Fields field(bytes, damaged); field.next();) ...`.
// Damage ends the loop and sets the flag, which the reader of a file checks when it is done.
class Fields {
 public:
  enum Encoding : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  Fields(Bytes message, bool& damaged) : at_(message.begin()), end_(message.end()), damaged_(&damaged) {}

  bool next();
  // Calls `take` with each number of a repeated field, whether or not it is packed.
  void numbers(Encoding item, FunctionRef<void(uint64_t)> take) const;

  uint32_t number = 0;
  // The one that the field's encoding does not set is zero or empty.
  uint64_t value = 0;
  Bytes bytes;

 private:
  bool read_number(Encoding encoding);

  const uint8_t* at_;
  const uint8_t* end_;
  bool* damaged_;
  Encoding encoding_ = kVarint;
};

bool spells(Bytes bytes, const char* text);

}  // namespace whittle
