// Reading and writing files so that a failure loses nothing. Every function throws Error, naming the file.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tools {

namespace fs = std::filesystem;

// Owns a file descriptor, and closes it when destroyed.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

// The text for the current errno.
std::string errno_text();

std::string read_file(const fs::path& file);

// A regular file's bytes, read from disk only where they are looked at.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();
  [[nodiscard]] std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  size_t size_ = 0;
};

// For scratch files, which need not survive a crash.
void write_file(const fs::path& file, std::string_view bytes);

// For every report, baseline and result. Creates the file's folder. Readers see the old file or the whole new
// one, even after a crash, and the file keeps its mode. For a symbolic link, the target is replaced. A pipe,
// a device or /dev/stdout is written to directly.
void write_file_atomically(const fs::path& file, std::string_view bytes);

// Leaves the file and its time alone if it has these bytes. Returns whether it wrote.
bool write_file_if_changed(const fs::path& file, std::string_view bytes);

void create_folder(const fs::path& folder);

// Both lists are relative to the folder, and sorted.
struct Listing {
  std::vector<fs::path> files;  // regular files and links to them
  std::vector<fs::path> broken_links;
};

// Looks at any depth, in hidden folders and behind links. A folder with several names is listed once, under
// its own name if that is inside `folder`, so links cannot form a loop.
Listing list_folder(const fs::path& folder);

// The files of list_folder().
std::vector<fs::path> files_under(const fs::path& folder);

// The SHA-256 of each of files_under(), by its relative path.
std::map<std::string, std::string> file_hashes(const fs::path& folder);

// Whether any part of a relative path starts with a dot.
bool is_hidden(const fs::path& path);

// A new folder that is removed, with all that is in it, when this goes out of scope.
class TemporaryFolder {
 public:
  // In $TMPDIR.
  TemporaryFolder();
  // In `parent`, hidden: what is made in it can be renamed into `parent`.
  explicit TemporaryFolder(const fs::path& parent);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();
  // Absolute.
  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  bool is_in_tmpdir_ = false;
};

// Waits until no other process holds the lock on `file`, which it creates, and holds it while in scope.
class FileLock {
 public:
  explicit FileLock(const fs::path& file);

 private:
  Descriptor descriptor_;
};

}  // namespace tools
