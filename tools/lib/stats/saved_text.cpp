#include "stats/saved_text.hpp"

#include <iconv.h>

#include <cstdint>

#include "stats/stats.hpp"

namespace tools::stats {

std::string decode_text(std::string bytes) {
  if (bytes.starts_with(kByteOrderMark)) return bytes.substr(kByteOrderMark.size());
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;
  iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw Error("this system cannot read UTF-16; save the file as UTF-8");
  std::string text(2 * bytes.size(), '\0');
  char* input = bytes.data();
  char* output = text.data();
  size_t input_left = bytes.size();
  size_t output_left = text.size();
  iconv(converter, &input, &input_left, &output, &output_left);
  iconv_close(converter);
  text.resize(text.size() - output_left);
  return text;
}

}  // namespace tools::stats
