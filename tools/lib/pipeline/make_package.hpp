// One run of cc-build: collect, build, verify, archive, publish.
#pragma once

#include <nlohmann/json.hpp>

#include "pipeline/order.hpp"
#include "support/report.hpp"

namespace tools::build {

struct Outcome {
  int status;
  Json report;
};

// Prints a report unless `json`. Throws Error.
Outcome make_package(const Order& given, bool json);

}  // namespace tools::build
