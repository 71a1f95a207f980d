#include "stats/reader.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "stats/formats.hpp"
#include "stats/inputs.hpp"
#include "stats/migration.hpp"
#include "stats/saved_text.hpp"

namespace tools::stats {
namespace {

// Gives a specific error for kinds of file that people pass by mistake.
void refuse_other_formats(std::string_view start, const std::string& file) {
  const char* kind = nullptr;
  if (start.starts_with("PK\3\4") || start.starts_with("\xd0\xcf\x11\xe0")) {
    kind = "a workbook or a zip archive; save or unpack it as CSV";
  } else if (start.starts_with("\x1f\x8b")) {
    kind = "compressed with gzip; unpack it";
  } else if (is_lfs_pointer(start)) {
    kind = kLfsPointer;
  } else if (file.ends_with(".onnx")) {
    kind = "a model; give it to cc-collect or cc-build with -m";
  } else if (decode_text(std::string(start.substr(0, 64))).find('\0') != std::string::npos) {
    kind = "binary, or UTF-16 without a byte-order mark";
  }
  if (kind != nullptr) throw Error(file + " is not a stats file: it is " + kind);
}

std::string read_text(const std::string& file) {
  const auto close = [](std::FILE* stream) { std::fclose(stream); };
  const std::unique_ptr<std::FILE, decltype(close)> stream(std::fopen(file.c_str(), "rb"));
  std::string bytes;
  std::array<char, 1 << 14> block;
  while (stream && std::feof(stream.get()) == 0 && std::ferror(stream.get()) == 0) {
    const std::string_view part(block.data(), std::fread(block.data(), 1, block.size(), stream.get()));
    if (bytes.empty()) refuse_other_formats(part, file);
    bytes += part;
  }
  if (!stream || std::ferror(stream.get()) != 0)
    throw Error("cannot read " + file + ": " + std::strerror(errno));
  return decode_text(std::move(bytes));
}

}  // namespace

Stats read_file(const std::filesystem::path& file, const Warn& warn) {
  if (file.string().ends_with(".lost.csv"))
    throw Error(file.string() +
                " stands for a process that could not write its gates. Delete it, and collect again");
  const std::string text = read_text(file.string());
  const size_t start = text.find_first_not_of(" \t\r\n");
  const bool is_manifest = start != std::string::npos && text[start] == '{';
  Stats stats = is_manifest ? parse_manifest(text, file.string()) : parse_csv(text, file.string(), warn);
  add_newer_features(stats);
  infer_unoptimized(stats);
  forget_folders(stats);
  return stats;
}

Stats read_all(const std::vector<std::filesystem::path>& inputs, const Warn& warn) {
  Stats all;
  for_each_file(inputs, [&](const std::filesystem::path& file) { all.merge(read_file(file, warn)); });
  return all;
}

}  // namespace tools::stats
