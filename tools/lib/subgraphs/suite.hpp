// The folder of cases: DIR/static|dynamic/operator|fused|pattern/NAME-HASH/. Each case appears whole or not
// at all.
#pragma once

#include "subgraphs/case_maker.hpp"
#include "support/files.hpp"

namespace tools::subgraphs {

// A model that a case came from, and how much of that model the case represents.
struct Source {
  std::string model;
  std::string sha256;
  size_t count = 0;
  double weight = 0;
};

class Suite {
 public:
  // Waits for any other run on the folder, and reads what is there. Throws Error.
  Suite(std::filesystem::path folder, bool keep_weights);

  // Returns the index of the matching case. If there is none, reserves an index for a new one.
  size_t place(const Identity& identity);
  [[nodiscard]] bool has(size_t place) const { return !entries_[place].folder.empty(); }
  // Writes a new case, which was made from the first of `pieces`.
  void add(size_t place, const MadeCase& made, const std::vector<std::string>& passes, const Source& source,
           const std::vector<Piece>& pieces);
  // Records that the case stands for these pieces too.
  void extend(size_t place, const Source& source, const std::vector<Piece>& pieces);
  // The number of cases from each extractor.
  [[nodiscard]] std::map<std::string, size_t> counts() const;

 private:
  struct Entry {
    Identity identity;
    std::filesystem::path folder{};
  };

  void read_entry(const std::filesystem::path& meta_file);

  std::filesystem::path folder_;
  bool keep_weights_;
  FileLock lock_;
  std::vector<Entry> entries_;
};

}  // namespace tools::subgraphs
