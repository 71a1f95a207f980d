// Pairs the files of a subject with those of a reference, which is its full build or any earlier build.
#pragma once

#include "size/subject.hpp"

namespace tools::size {

struct Comparison {
  Subject reference;
  std::vector<File> missing{};  // the reference's code that the subject lacks
};

// Fills in File::before. Without `chosen`, the reference is the full build of the subject's package. Throws
// Error if there is none, if the two have nothing in common, or if they differ in architecture.
Comparison compare(Subject& subject, const std::vector<std::filesystem::path>& chosen,
                   const std::vector<std::filesystem::path>& ignored);

}  // namespace tools::size
