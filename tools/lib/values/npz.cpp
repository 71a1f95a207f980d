#include "values/npz.hpp"

#include <set>

#include "support/error.hpp"
#include "support/files.hpp"
#include "values/maps.hpp"
#include "values/npy.hpp"
#include "zip/zip.hpp"

namespace tools {
namespace {

constexpr std::string_view kSuffix = ".npy";

Values read_archive(const fs::path& file) {
  Values values;
  const auto take = [&](const ZipEntry& entry) {
    const size_t length = entry.name.size() - (entry.name.ends_with(kSuffix) ? kSuffix.size() : 0);
    values.push_back(tensor_value(entry.name.substr(0, length), parse_npy(entry.bytes)));
  };
  if (!read_zip(file, take))
    fail("it is not a file that numpy.savez or numpy.save wrote, or it is cut short");
  return values;
}

std::vector<ZipEntry> entries_of(const Values& values) {
  std::vector<ZipEntry> entries;
  std::set<std::string> names;  // a model may list one output twice
  for (const Value& value : values) {
    for (size_t i = 0; i < value.tensors.size(); ++i) {
      const std::string name = part_name(value, i);
      if (names.insert(name).second)
        entries.push_back({name + std::string(kSuffix), npy_bytes(value.tensors[i])});
    }
  }
  return entries;
}

}  // namespace

Values read_arrays(const fs::path& file) {
  const MappedFile mapped(file);
  try {
    if (mapped.bytes().empty()) fail("it is empty");
    return is_npy(mapped.bytes()) ? Values{tensor_value("", parse_npy(mapped.bytes()))} : read_archive(file);
  } catch (const Error& error) {
    fail("cannot read {}: {}", file.string(), error.what());
  }
}

void write_npz(const fs::path& file, const Values& values) {
  create_folder(file.parent_path());
  try {
    write_file_atomically(file, zip_bytes(entries_of(values), Compression::kNone));
  } catch (const Error& error) {
    fail("cannot write {}: {}", file.string(), error.what());
  }
}

std::string sequence_item_name(const std::string& sequence, size_t index) {
  return fmt::format("{}/{}", sequence, index);
}

std::string map_part_name(const std::string& map, size_t index) {
  return map + (index == kKeysOfMap ? "/keys" : "/values");
}

std::string part_name(const Value& value, size_t index) {
  if (holds_maps(value)) return map_part_name(value.name, index);
  return value.kind == ValueKind::kSequence ? sequence_item_name(value.name, index) : value.name;
}

}  // namespace tools
