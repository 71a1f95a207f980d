#include "zip/zip.hpp"

#include <zip.h>

#include <array>
#include <ctime>
#include <memory>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// An empty zip archive, for which libzip would write no file.
constexpr std::array<char, 22> kEmptyArchive = {'P', 'K', 5, 6};

template <auto kFree>
struct Deleter {
  void operator()(auto* pointer) const { kFree(pointer); }
};
using Archive = std::unique_ptr<zip_t, Deleter<zip_discard>>;

// Null if the file is no whole zip file.
Archive open_archive(const fs::path& file, int flags) {
  int code = 0;
  Archive archive(zip_open(file.c_str(), flags, &code));
  if (archive || code == ZIP_ER_NOZIP) return archive;
#ifdef ZIP_ER_TRUNCATED_ZIP  // libzip 1.11
  if (code == ZIP_ER_TRUNCATED_ZIP) return archive;
#endif
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string message = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw Error(message);
}

// Reads in blocks, so that memory use follows the real data and not the size that the archive claims.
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

void add_entry(zip_t* archive, const ZipEntry& entry, Compression compression) {
  zip_source_t* source = zip_source_buffer(archive, entry.bytes.data(), entry.bytes.size(), 0);
  const zip_int64_t index = source == nullptr ? -1 : zip_file_add(archive, entry.name.c_str(), source, 0);
  if (index < 0) {
    zip_source_free(source);
    fail("'{}': {}", printable(entry.name), zip_strerror(archive));
  }
  // The format's earliest date. Archives hold local times, so this is the same in every time zone.
  std::tm date{};
  date.tm_year = 80;
  date.tm_mday = 1;
  date.tm_isdst = -1;
  zip_file_set_mtime(archive, index, std::mktime(&date), 0);
  zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_UNIX, entry.mode << 16);
  zip_set_file_compression(archive, index, compression == Compression::kNone ? ZIP_CM_STORE : ZIP_CM_DEFLATE,
                           0);
}

}  // namespace

std::string zip_bytes(const std::vector<ZipEntry>& entries, Compression compression) {
  if (entries.empty()) return {kEmptyArchive.data(), kEmptyArchive.size()};
  const TemporaryFolder scratch;
  const fs::path file = scratch.path() / "archive";
  Archive archive = open_archive(file, ZIP_CREATE | ZIP_TRUNCATE);
  for (const ZipEntry& entry : entries) add_entry(archive.get(), entry, compression);
  zip_t* closing = archive.release();
  if (zip_close(closing) != 0) {
    archive.reset(closing);
    throw Error(zip_strerror(closing));
  }
  return read_file(file);
}

bool read_zip(const fs::path& file, const std::function<void(const ZipEntry&)>& visit) {
  const Archive archive = open_archive(file, ZIP_RDONLY);
  if (!archive) return false;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* name = zip_get_name(archive.get(), index, ZIP_FL_ENC_RAW);
    if (name == nullptr) throw Error(zip_strerror(archive.get()));
    try {
      visit({name, read_entry(archive.get(), index)});
    } catch (const Error& error) {
      fail("'{}': {}", printable(name), error.what());
    }
  }
  return true;
}

}  // namespace tools
