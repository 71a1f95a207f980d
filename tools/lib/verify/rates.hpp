// Pass rates of cases, overall and by operator. A case passes if it does on every instruction set.
#pragma once

#include "support/report.hpp"
#include "verify/check.hpp"

namespace tools {

// Empty and null if no check is of a case.
std::string rates_text(const Checks& checks);
Json rates_json(const Checks& checks);

}  // namespace tools
