#include <cstdio>

#include "digest.hpp"

int main(int argc, char** argv) {
  const std::string_view encoding = argc == 4 ? argv[2] : "";
  if (encoding != "hex" && encoding != "base64") {
    std::fputs("usage: digest crc16|crc32|crc64|sha256 hex|base64 TEXT\n", stderr);
    return 2;
  }
  const auto result =
      digest::compute(argv[1], argv[3], encoding == "hex" ? digest::Encoding::hex : digest::Encoding::base64);
  if (!result) {
    std::fprintf(stderr, "digest: this build has no %s\n", argv[1]);
    return 1;
  }
  std::puts(result->c_str());
  return 0;
}
