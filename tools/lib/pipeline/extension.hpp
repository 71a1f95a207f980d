// Extends an existing package, as in `cc-build PKG -m new.onnx -o PKG`. That is the command which the runtime
// suggests when it refuses a model.
#pragma once

#include "pipeline/make_package.hpp"

namespace tools::build {

// If the output package is also given as stats, takes the settings that the order leaves unset from that
// package's manifest. Otherwise an Arm package, say, would be replaced by one for this machine.
Order with_earlier_choices(Order order);

}  // namespace tools::build
