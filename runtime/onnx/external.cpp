// Finds weights in other files. As in onnxruntime, such a file must lie, once links are followed, in the
// model's folder. If the model's own file is a link, its target's folder will do too: in a Hugging Face
// cache, both are links into one folder of blobs.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "onnx/source.hpp"

namespace whittle {

using platform::kLongestPath;

struct ExternalFolder {
  // The folders that data files may lie in, with links resolved and no trailing slash: the model's folder or
  // data_dir, and the folder that really holds the model's file.
  char allowed[2][kLongestPath];
  char given[kLongestPath];
  char resolved[kLongestPath];
  // The last file that was opened is cached, since most models have only one.
  const char* last_location;
  const File* last_file;
};

namespace {

enum : uint8_t { kExternalData = tag_of(13), kKey = tag_of(1), kValue = tag_of(2) };

// What resolving and opening a path costs from the region's allowance: kCharacterCost for each character,
// plus kOpenCost. Building that many bytes of the graph takes about as long.
constexpr size_t kCharacterCost = 64;
constexpr size_t kOpenCost = 2048;

Status cannot_resolve(const char* path) {
  return fail(Code::io_error, "cannot read '%s': %s", path, platform::last_error());
}

Status resolve_folders(const Origin& origin, ExternalFolder& folder) {
  const char* given = origin.data_dir;
  if (given == nullptr) {
    const char* slash = platform::last_separator(origin.path);
    const int length = slash != nullptr ? static_cast<int>(slash + 1 - origin.path) : 0;
    std::snprintf(folder.given, kLongestPath, "%.*s.", length, origin.path);
    given = folder.given;
  }
  if (!platform::resolve_path(given, folder.allowed[0])) return cannot_resolve(given);
  if (same(folder.allowed[0], "/")) folder.allowed[0][0] = '\0';
  if (origin.path != nullptr && platform::resolve_path(origin.path, folder.allowed[1])) {
    *std::strrchr(folder.allowed[1], '/') = '\0';
  } else {
    copy_bytes(folder.allowed[1], folder.allowed[0], kLongestPath);
  }
  return {};
}

bool is_allowed(const ExternalFolder& folder) {
  bool inside = false;
  for (const char* allowed : folder.allowed) {
    const size_t length = std::strlen(allowed);
    inside |= std::strncmp(folder.resolved, allowed, length) == 0 && folder.resolved[length] == '/';
  }
  return inside;
}

Status open_location(Source& source, const char* location, const File*& result) {
  Region& region = source.region;
  if (source.origin.data_dir == nullptr && source.origin.path == nullptr) {
    return fail(Code::invalid_argument, "its data is in '%s': give that file's folder as the option data_dir",
                location);
  }
  if (source.external == nullptr) {
    Span<ExternalFolder> fresh;
    TRY(region.array(1, fresh));
    source.external = fresh.begin();
    TRY(resolve_folders(source.origin, *source.external));
  }
  ExternalFolder& folder = *source.external;
  result = folder.last_file;
  if (result != nullptr && same(location, folder.last_location)) return {};

  const int length = std::snprintf(folder.given, kLongestPath, "%s/%s", folder.allowed[0], location);
  REQUIRE(static_cast<size_t>(length) < kLongestPath, "its data file's name is too long");
  region.spend(kOpenCost + kCharacterCost * std::strlen(location));
  const bool relative = *location != '\0' && *location != '/';
  const bool found = relative && platform::resolve_path(folder.given, folder.resolved);
  // A missing file outside the folder gets the same error as one that exists, so that a model's author cannot
  // probe for files elsewhere.
  if (relative && !found && std::strstr(location, platform::kIsWindows ? ".." : "../") == nullptr)
    return cannot_resolve(folder.given);
  REQUIRE(found && is_allowed(folder), "its data file '%s' is not inside the model's folder", location);

  const char* path = region.copy_text(folder.resolved, std::strlen(folder.resolved));
  File* file = region.make<File>();
  const Status status = file->adopt(path, platform::open_without_links(folder.resolved));
  file->close();
  TRY(status);
  folder.last_location = location;
  result = folder.last_file = source.model.external_files.push(region, file);
  return {};
}

Status parse_size(const char* key, const char* text, size_t& size) {
  char* end = nullptr;
  const uint64_t number = std::strtoull(text, &end, 10);
  REQUIRE(is_addressable(number), "its data's %s '%s' is too large for a 32-bit system", key, text);
  size = number;
  REQUIRE(*text >= '0' && *text <= '9' && *end == '\0', "its data's %s '%s' is not a whole number", key,
          text);
  return {};
}

}  // namespace

Status find_external_data(const Message& tensor, size_t size, const File*& file, size_t& offset) {
  const char* location = "";
  size_t length = 0;
  offset = 0;
  for (Fields entry(tensor); entry.next(kExternalData);) {
    const Bytes key = entry.message.chars(kKey);
    const char* value = entry.message.text(kValue);
    if (spells(key, "location")) location = value;
    if (spells(key, "offset")) TRY(parse_size("offset", value, offset));
    if (spells(key, "length")) TRY(parse_size("length", value, length));
  }
  REQUIRE(length == 0 || length == size, "its data has %zu bytes, but its shape needs %zu", length, size);
  TRY(open_location(source_of(tensor), location, file));
  REQUIRE(offset <= file->size() && size <= file->size() - offset, "its data file '%s' is cut short",
          location);
  return {};
}

}  // namespace whittle
