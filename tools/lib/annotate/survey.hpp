// Finds the regions of one translation unit: where gates can go, and what the code behind each uses.
#pragma once

#include <filesystem>
#include <memory>

#include "annotate/sighting.hpp"

namespace clang {
class FrontendAction;
}

namespace tools::annotate {

// `for_special_cpu` says that the intrinsics in the unit may be meant for only some of the CPUs that the
// project runs on.
std::unique_ptr<clang::FrontendAction> survey_action(const std::filesystem::path& root, bool for_special_cpu,
                                                     Survey& found);

}  // namespace tools::annotate
