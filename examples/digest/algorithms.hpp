// Each returns the digest's bytes, the most significant first, or none for a width that it does not have.
#pragma once

#include <string>
#include <string_view>

namespace digest {

std::string crc(int bits, std::string_view data);
std::string sha(int bits, std::string_view data);

}  // namespace digest
