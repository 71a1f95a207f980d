// The operators of an instrumented runtime, as its build exported them.
#pragma once

#include <map>
#include <set>

#include "package/package.hpp"

namespace tools {

struct Operator {
  std::string name;
  std::string gate;              // with its gate domain
  std::set<std::string> traits;  // as runtime/graph/traits.hpp names them
};

// By full name, such as com.microsoft.Gelu. Empty for any other project.
std::map<std::string, Operator> operators_of(const Package& instrumented);

}  // namespace tools
