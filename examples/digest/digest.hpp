#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace digest {

enum class Encoding { hex, base64 };

// `algorithm` is crc16, crc32, crc64 or sha256. Gives nothing for one that this build does not have.
[[gnu::visibility("default")]] std::optional<std::string> compute(std::string_view algorithm,
                                                                  std::string_view data, Encoding encoding);

}  // namespace digest
