#include "archive/containers.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <array>
#include <map>
#include <memory>

#include "support/error.hpp"
#include "zip/zip.hpp"

namespace tools::archive {
namespace {

class Writer {
 public:
  explicit Writer(int64_t time = 0) : time_(time) {}

  [[nodiscard]] ::archive* get() const { return handle_.get(); }

  std::string write(const Entries& entries) {
    std::string bytes;
    const auto append = [](::archive* /*writer*/, void* text, const void* data, size_t size) {
      static_cast<std::string*>(text)->append(static_cast<const char*>(data), size);
      return static_cast<la_ssize_t>(size);
    };
    archive_write_set_bytes_in_last_block(get(), 1);
    check(archive_write_open(get(), &bytes, nullptr, append, nullptr));
    for (const Entry& entry : entries) add(entry);
    check(archive_write_close(get()));
    return bytes;
  }

  void compress() const {
    check(archive_write_add_filter_gzip(get()));
    check(archive_write_set_options(get(), "gzip:!timestamp,gzip:compression-level=9"));
  }

  void check(la_ssize_t status) const {
    if (status < ARCHIVE_OK) fail("cannot make an archive: {}", archive_error_string(get()));
  }

 private:
  void add(const Entry& entry) const {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header(archive_entry_new(),
                                                                          archive_entry_free);
    const bool has_data = entry.kind == Entry::kFile;
    archive_entry_set_pathname(header.get(), entry.path.c_str());
    archive_entry_set_filetype(header.get(), has_data                     ? AE_IFREG
                                             : entry.kind == Entry::kLink ? AE_IFLNK
                                                                          : AE_IFDIR);
    archive_entry_set_perm(header.get(), entry.mode.value_or(has_data ? 0644 : 0755));
    archive_entry_set_size(header.get(), has_data ? static_cast<la_int64_t>(entry.bytes.size()) : 0);
    archive_entry_set_mtime(header.get(), time_, 0);
    archive_entry_set_uname(header.get(), "root");
    archive_entry_set_gname(header.get(), "root");
    if (entry.kind == Entry::kLink) archive_entry_set_symlink(header.get(), entry.bytes.c_str());
    check(archive_write_header(get(), header.get()));
    if (has_data) check(archive_write_data(get(), entry.bytes.data(), entry.bytes.size()));
  }

  int64_t time_;
  std::unique_ptr<::archive, int (*)(::archive*)> handle_{archive_write_new(), archive_write_free};
};

}  // namespace

std::string tar_gz(const Entries& entries, int64_t time) {
  std::map<std::string, Entry> by_path;
  for (const Entry& entry : entries) {
    by_path[entry.path] = entry;
    for (size_t end = entry.path.find('/'); end != std::string::npos; end = entry.path.find('/', end + 1)) {
      const std::string folder = entry.path.substr(0, end + 1);
      by_path.emplace(folder, Entry{folder, "", Entry::kFolder});
    }
  }
  Entries sorted;
  for (auto& [path, entry] : by_path) sorted.push_back(std::move(entry));
  Writer writer(time);
  writer.check(archive_write_set_format_gnutar(writer.get()));
  writer.compress();
  return writer.write(sorted);
}

std::string gzip(const std::string& bytes) {
  Writer writer;
  writer.check(archive_write_set_format_raw(writer.get()));
  writer.compress();
  return writer.write({{"data", bytes}});
}

std::string zip(const Entries& entries) {
  std::vector<ZipEntry> members;
  for (const Entry& entry : entries) {
    const bool is_file = entry.kind == Entry::kFile;
    const unsigned type = is_file ? S_IFREG : entry.kind == Entry::kLink ? S_IFLNK : S_IFDIR;
    members.push_back({entry.path, entry.bytes, type | entry.mode.value_or(is_file ? 0644 : 0755)});
  }
  return zip_bytes(members, Compression::kDeflate);
}

std::string ar(const Entries& entries) {
  Writer writer;
  writer.check(archive_write_set_format_ar_bsd(writer.get()));
  return writer.write(entries);
}

void for_each_packed(std::string_view bytes, const std::function<void(const std::string&)>& visit) {
  const std::unique_ptr<::archive, int (*)(::archive*)> owner(archive_read_new(), archive_read_free);
  ::archive* reader = owner.get();
  for (const auto support :
       {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
        archive_read_support_filter_zstd, archive_read_support_format_tar, archive_read_support_format_zip,
        archive_read_support_format_raw})
    support(reader);
  if (archive_read_open_memory(reader, bytes.data(), bytes.size()) != ARCHIVE_OK) return;
  archive_entry* header = nullptr;
  for (int status = 0;
       (status = archive_read_next_header(reader, &header)) == ARCHIVE_OK || status == ARCHIVE_WARN;) {
    if (archive_format(reader) == ARCHIVE_FORMAT_RAW && archive_filter_count(reader) == 1) return;
    std::string contents;
    std::array<char, 65536> block{};
    for (la_ssize_t count = 0; (count = archive_read_data(reader, block.data(), block.size())) > 0;)
      contents.append(block.data(), static_cast<size_t>(count));
    visit(contents);
  }
}

}  // namespace tools::archive
