// Some nodes that the usual converters write are computed wrongly, or refused, by onnxruntime. So that it can
// still judge such a model, it gets the node in another form with the same meaning.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

namespace tools {

struct Workarounds {
  // Encoded fields of a GraphProto, by the first output of the node that they stand for.
  std::map<std::string, std::string> nodes;
  // A sentence for the report on each kind.
  std::set<std::string> remarks;
  // Its threads would each add up some of the trees. A forest's votes are often tied, and another order of
  // rounding then picks another label.
  bool needs_one_thread = false;
};

// Looks at the main graph. Finds none in a file that cannot be read.
Workarounds find_workarounds(const std::filesystem::path& file, const std::string& peer_version);

}  // namespace tools
