// Pass rates of cases, overall and by operator. A case passes if it does on every instruction set.
#pragma once

#include "support/report.hpp"
#include "verify/check.hpp"

namespace tools {

// These return an empty string and null, respectively, if there are no case checks.
std::string rates_text(const Checks& checks);
Json rates_json(const Checks& checks);

}  // namespace tools
