#include "model/external.hpp"

#include <algorithm>

#include "model/value_proto.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

bool is_under(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

}  // namespace

ExternalData read_external_data(const wire::Message& tensor, size_t size) {
  ExternalData data;
  size_t length = 0;  // which means that none is given
  for (const wire::Message& entry : tensor.children(kExternalData)) {
    const std::string_view key = entry.text(1);
    const std::string_view value = entry.text(2);
    if (key == "location") data.location = value;
    if (key != "offset" && key != "length") continue;
    const std::optional<size_t> number = parse_number<size_t>(value);
    if (!number) fail("the {} of external data is '{}', which is not a number", key, printable(value));
    (key == "offset" ? data.offset : length) = *number;
  }
  if (length != 0 && length != size) fail("external data has {} bytes, but its shape needs {}", length, size);
  return data;
}

fs::path external_file(const fs::path& model, const fs::path& location) {
  if (!location.empty() && location.is_relative() && location.native().find('\0') == std::string::npos) {
    try {
      const fs::path folder = fs::weakly_canonical(fs::absolute(model).parent_path());
      // Resolve twice: a missing folder before ".." stops the first call from following the links after it.
      const fs::path file = fs::weakly_canonical(fs::weakly_canonical(folder / location));
      if (is_under(file, folder) || is_under(file, fs::weakly_canonical(model).parent_path())) return file;
    } catch (const fs::filesystem_error& error) {
      fail("cannot find the data file '{}': {}", printable(location.string()), error.code().message());
    }
  }
  fail("the data file '{}' is not inside the model's folder", printable(location.string()));
}

}  // namespace tools
