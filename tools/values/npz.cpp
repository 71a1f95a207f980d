#include "values/npz.hpp"

#include <zip.h>

#include <array>
#include <ctime>
#include <list>
#include <memory>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "values/npy.hpp"

namespace tools {
namespace {

constexpr std::string_view kSuffix = ".npy";
// All that an archive without entries consists of. libzip writes no file for one.
constexpr std::array<char, 22> kEmptyArchive = {'P', 'K', 5, 6};

template <auto kFree>
struct Deleter {
  void operator()(auto* pointer) const { kFree(pointer); }
};
using Archive = std::unique_ptr<zip_t, Deleter<zip_discard>>;

Archive open_archive(const fs::path& file, int flags) {
  int code = 0;
  Archive archive(zip_open(file.c_str(), flags, &code));
  if (archive) return archive;
  if (code == ZIP_ER_NOZIP) fail("it is not a file that numpy.savez or numpy.save wrote, or it is cut short");
#ifdef ZIP_ER_TRUNCATED_ZIP  // libzip 1.11
  if (code == ZIP_ER_TRUNCATED_ZIP) fail("it is cut short or damaged");
#endif
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string message = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw Error(message);
}

// Grows with what is really there, not with the size that the archive claims.
std::string read_entry(zip_t* archive, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, Deleter<zip_fclose>> entry(zip_fopen_index(archive, index, 0));
  if (!entry) throw Error(zip_strerror(archive));
  std::string bytes;
  std::array<char, 65536> block{};
  while (const zip_int64_t count = zip_fread(entry.get(), block.data(), block.size())) {
    if (count < 0) throw Error(zip_file_strerror(entry.get()));
    bytes.append(block.data(), static_cast<size_t>(count));
  }
  return bytes;
}

Values read_archive(const fs::path& file) {
  const Archive archive = open_archive(file, ZIP_RDONLY);
  Values values;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* entry_name = zip_get_name(archive.get(), index, ZIP_FL_ENC_RAW);
    if (entry_name == nullptr) throw Error(zip_strerror(archive.get()));
    std::string name = entry_name;
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    try {
      values.push_back(tensor_value(name, parse_npy(read_entry(archive.get(), index))));
    } catch (const Error& error) {
      fail("'{}': {}", printable(name), error.what());
    }
  }
  return values;
}

void add_entry(zip_t* archive, const std::string& name, const std::string& bytes) {
  zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
  const std::string entry_name = name + std::string(kSuffix);
  const zip_int64_t index = source == nullptr ? -1 : zip_file_add(archive, entry_name.c_str(), source, 0);
  if (index < 0) {
    zip_source_free(source);
    fail("'{}': {}", printable(name), zip_strerror(archive));
  }
  // The format's earliest date. Archives hold local times, so this is the same in every time zone.
  std::tm date{};
  date.tm_year = 80;
  date.tm_mday = 1;
  date.tm_isdst = -1;
  zip_file_set_mtime(archive, index, std::mktime(&date), 0);
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
}

// libzip writes a temporary file, and renames it when all is well.
void write_archive(const fs::path& file, const Values& values) {
  std::list<std::string> entries;  // libzip reads them when it closes the archive
  Archive archive = open_archive(file, ZIP_CREATE | ZIP_TRUNCATE);
  for (const Value& value : values) {
    for (size_t i = 0; i < value.tensors.size(); ++i) {
      const std::string name =
          value.kind == ValueKind::kSequence ? sequence_item_name(value.name, i) : value.name;
      // A model may list one output twice.
      if (zip_name_locate(archive.get(), (name + std::string(kSuffix)).c_str(), 0) >= 0) continue;
      add_entry(archive.get(), name, entries.emplace_back(npy_bytes(value.tensors[i])));
    }
  }
  if (entries.empty()) {
    write_file_atomically(file, {kEmptyArchive.data(), kEmptyArchive.size()});
    return;
  }
  zip_t* closing = archive.release();
  if (zip_close(closing) != 0) {
    archive.reset(closing);
    throw Error(zip_strerror(closing));
  }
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
    // libzip's own temporary file would be in plain sight, and stay there if we are killed.
    const TemporaryFolder scratch;
    write_archive(scratch.path() / "arrays", values);
    write_file_atomically(file, MappedFile(scratch.path() / "arrays").bytes());
  } catch (const Error& error) {
    fail("cannot write {}: {}", file.string(), error.what());
  }
}

std::string sequence_item_name(const std::string& sequence, size_t index) {
  return fmt::format("{}/{}", sequence, index);
}

}  // namespace tools
