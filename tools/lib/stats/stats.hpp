// What stats files say: the gates that were reached, by which models, in which sources.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tools::stats {

constexpr int kFormat = 1;

// Bad input. The message names the file and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Warn = std::function<void(const std::string& message)>;

struct Gate {
  std::string domain;
  std::string name;
  auto operator<=>(const Gate&) const = default;
};

// Times are in nanoseconds, and zero for a gate that was never timed.
struct Timing {
  uint64_t min = 0;
  uint64_t max = 0;
  uint64_t total = 0;
  uint64_t count = 0;

  void merge(const Timing& other);
  bool operator==(const Timing&) const = default;
};

struct Source {
  std::string project;
  std::string hash;
  auto operator<=>(const Source&) const = default;
};

struct Model {
  std::set<std::string> paths;
  std::set<Gate> needs;
  bool operator==(const Model&) const = default;
};

struct Stats {
  std::map<Gate, Timing> gates;
  std::set<Source> sources;
  std::map<std::string, Model> models;           // by SHA-256
  std::set<Gate> unoptimized;                    // what the models need when no pass changes them
  std::set<Gate> late;                           // passed while a model ran, instead of while it loaded
  std::map<Gate, std::set<std::string>> bodies;  // hashes of annotated functions, as they were when reached

  // The union. The order of merging does not matter.
  void merge(const Stats& other);
  // Adds the gates in `unoptimized` to `gates`.
  void keep_unoptimized();
  bool operator==(const Stats&) const = default;
};

// The part of a model's path that stats may hold: the file name, without any kModelMark and hash suffix.
std::string model_file_name(std::string_view path, const std::string& hash);
// Separates a model's file name from the start of its hash, where several models have the same file name.
constexpr char kModelMark = '#';

// Text from a file, made safe and short enough for a message, in quotes.
std::string excerpt(std::string_view text);

}  // namespace tools::stats
