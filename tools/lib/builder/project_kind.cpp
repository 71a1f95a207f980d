#include "builder/project_kind.hpp"

#include <utility>

#include "builder/host.hpp"
#include "sources/copy.hpp"
#include "sources/freshness.hpp"
#include "sources/gate_text.hpp"
#include "support/files.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

using Files = std::vector<fs::path>;

class GatedByHand : public ProjectKind {
 public:
  [[nodiscard]] bool calls_selective_build() const override { return true; }
  [[nodiscard]] Kept choose_gates(const Recipe& /*recipe*/, const policy::Rules& /*rules*/,
                                  const Files& stats_files) const override {
    return {.stats_files = stats_files};
  }
  void add_definitions(const Recipe& /*recipe*/, const fs::path& /*cuts_file*/,
                       Definitions& definitions) const override {
    // Install rules then run in the order that they were written, so that installed headers are mended last.
    if (!is_runtime()) definitions.try_emplace("CMAKE_POLICY_DEFAULT_CMP0082", "NEW");
  }
};

class Runtime final : public GatedByHand {
 public:
  [[nodiscard]] bool is_runtime() const override { return true; }
};

// A project whose CMake files know nothing of Whittle. Annotated.cmake is injected before its project() call.
class Foreign : public ProjectKind {
 public:
  [[nodiscard]] bool calls_selective_build() const override { return false; }
  [[nodiscard]] Kept choose_gates(const Recipe& recipe, const policy::Rules& rules,
                                  const Files& stats_files) const override {
    if (recipe.mode != "on") return {};
    return {.cuts = choose_cuts(recipe, rules, stats_files)};
  }
  void add_definitions(const Recipe& recipe, const fs::path& cuts_file,
                       Definitions& definitions) const override {
    definitions["CC_IMPL_USER_INCLUDE"] =
        std::exchange(definitions["CMAKE_PROJECT_INCLUDE_BEFORE"],
                      fs::canonical(layout::sources() / "cmake_modules/impl/Annotated.cmake"));
    definitions["CC_IMPL_GIVEN_SOURCES"] = recipe.source;
    definitions["CC_IMPL_ORIGIN"] = sources::origin_of(recipe.source);
    if (recipe.mode == "off") return;
    definitions["CC_IMPL_CUTS"] = cuts_file;
    const policy::GateMap map = policy::read_gate_map(recipe.source);
    definitions["CC_IMPL_FREESTANDING"] = join(map.freestanding_targets, ";");
    if (map.has_file_scope_assembly) definitions["CC_IMPL_WITHOUT_LTO"] = "ON";
  }
};

class AnnotatedCopy final : public Foreign {
 public:
  [[nodiscard]] Recipe with_gates(const Recipe& recipe) const override {
    sources::require_current(recipe.source);
    return recipe;
  }
  void tidy(const Recipe& recipe, const fs::path& package) const override {
    if (recipe.mode != "off") sources::remove_gates(package);
  }
};

class WithoutGates final : public Foreign {
 public:
  [[nodiscard]] bool has_gates() const override { return false; }
  [[nodiscard]] Recipe with_gates(const Recipe& recipe) const override {
    Recipe gated = recipe;
    gated.source = fs::canonical(annotate_into_cache(for_this_machine(recipe)));
    gated.kind = &of(gated.source);
    return gated;
  }
};

}  // namespace

const ProjectKind& ProjectKind::of(const fs::path& source) {
  static const Runtime kRuntime;
  static const GatedByHand kByHand;
  static const AnnotatedCopy kAnnotated;
  static const WithoutGates kWithoutGates;
  if (fs::equivalent(source, layout::sources() / "runtime")) return kRuntime;
  if (fs::exists(policy::gate_map_path(source))) return kAnnotated;
  if (mentions_selective_build(source)) return kByHand;
  return kWithoutGates;
}

}  // namespace tools::build
