// What changed between a baseline or an earlier build, and the subject.
#pragma once

#include "size/baseline.hpp"

namespace tools::size {

struct NewGate {
  std::string name;
  std::vector<std::string> models;
};

struct Change {
  bool since_baseline = true;
  Baseline before;
  Baseline after;
  std::vector<NewGate> added_gates{};
  std::vector<std::string> removed_gates{};
  std::vector<std::string> added_models{};
  std::vector<std::string> removed_libraries{};

  [[nodiscard]] const char* origin() const { return since_baseline ? "the baseline" : "the reference"; }
  [[nodiscard]] int64_t growth(const Measure& measure) const {
    return after.total.*measure.bytes - before.total.*measure.bytes;
  }
  // The files, sections, sources or symbols that changed, the largest change first. It is empty if the
  // earlier side does not tell. Only files have a compressed size or bytes that are not loaded.
  [[nodiscard]] std::vector<Share> rows(const std::string& by, const Measure& measure) const;
  // False if one side was stripped, so that all its bytes would seem to have moved.
  [[nodiscard]] bool knows_sources_alike() const;
  // A few indented lines that say where the growth came from.
  [[nodiscard]] std::string causes(const Measure& measure) const;
};

Change change_since(Baseline before, const Subject& subject, bool since_baseline);

}  // namespace tools::size
