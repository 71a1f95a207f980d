// Works out which code stands in for which on another CPU, so that a package works on CPUs that its workload
// never saw.
#pragma once

#include "annotate/index.hpp"

namespace tools::annotate {

// `regions` come with every CPU variant spared. This ties each variant to the code that chooses it, or to its
// siblings, through added regions. Only a variant whose choice cannot be seen stays spared itself.
void tie_cpu_variants(const Index& index, std::vector<policy::Region>& regions);

}  // namespace tools::annotate
