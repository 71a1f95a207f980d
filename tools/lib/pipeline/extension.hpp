// Adding to a package: `cc-build PKG -m new.onnx -o PKG`, which is what a refusal tells people to run.
#pragma once

#include "pipeline/make_package.hpp"

namespace tools::build {

// If the output is also among the stats, fills in what the order leaves open from that package's manifest.
// Otherwise an Arm package, say, would be replaced by one for this machine.
Order with_earlier_choices(Order order);

}  // namespace tools::build
