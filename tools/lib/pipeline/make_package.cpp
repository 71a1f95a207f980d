#include "pipeline/make_package.hpp"

#include "binary/summary.hpp"
#include "model/model.hpp"
#include "package/publish.hpp"
#include "package/recipes.hpp"
#include "pipeline/earlier_models.hpp"
#include "pipeline/extension.hpp"
#include "pipeline/options.hpp"
#include "pipeline/output_lock.hpp"
#include "pipeline/savings.hpp"
#include "pipeline/selection.hpp"
#include "pipeline/verification.hpp"
#include "runner/peer.hpp"
#include "stats/inputs.hpp"
#include "support/cache_entries.hpp"
#include "support/layout.hpp"
#include "support/sha256.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

using Files = std::vector<fs::path>;

void check_usage(const Order& order, const Recipe& recipe) {
  const Purpose& purpose = order.purpose;
  const ModelOptions& models = purpose.models;
  const ProjectKind& kind = *recipe.kind;
  const bool has_selection = !order.stats.empty() || !purpose.empty() || !order.rules.keep.empty();
  const bool has_users = !recipe.users.empty();
  if (has_users && (kind.calls_selective_build() || recipe.mode != "on"))
    fail("--app and --exports are for minimizing a --source project that has no gates of its own");
  check_users(recipe.users);
  if (has_users && order.stats.empty() && purpose.empty() && order.rules.name() != policy::kNone)
    fail("--policy {} needs stats, or a workload after --", order.rules.policy);
  if (recipe.mode == "on" && !has_selection && !has_users) {
    fail("no stats were given. Name stats from cc-collect, a model with -m, or a command after --");
  }
  if (recipe.mode != "on" && (has_selection || !order.rules.policy.empty())) {
    fail("--mode {} keeps every gate, so it takes no stats, -m, --cases, --keep, --policy or command",
         recipe.mode);
  }
  if (order.unoptimized && (recipe.mode != "on" || !kind.calls_selective_build()))
    fail("--unoptimized is for a minimized runtime");
  if ((models.models.empty() && !(models.inputs.empty() && models.shapes.empty())) ||
      (purpose.empty() && !order.reference.empty())) {
    fail("-i, --shape and --reference need a model, given with -m");
  }
  if (kind.calls_selective_build() && !order.rules.policy.empty()) {
    fail(
        "--policy is for projects that cc-annotate gates; one with gates of its own keeps exactly those of "
        "the stats");
  }
  if (!kind.has_gates() && recipe.mode != "off" && purpose.command.empty() && !has_users) {
    fail(
        "{} has no gates: its CMake files never call cc_selective_build(). Make a gated copy with "
        "cc-annotate, or give a "
        "workload after --, or name its users with --app",
        recipe.source.string());
  }
  static_cast<void>(order.rules.name());
  order.archives.check();
  if (!purpose.peer) return;
  if (models.models.empty() && purpose.cases.empty()) {
    if (purpose.command.empty() || !recipe.definitions.contains(kStandInOption))
      fail("--peer needs models, given with -m or --cases, or a command with --api");
    return;
  }
  find_peer(*purpose.peer);  // so that a missing one is known before the build
}

int64_t section_bytes(const fs::path& package) {
  int64_t bytes = 0;
  for (const Binary& binary : find_binaries(package)) {
    if (binary.kind != BinaryKind::kStaticLibrary)
      bytes += summarize_binary(package / binary.path).section_bytes;
  }
  return bytes;
}

// A build system has to watch these as well as the models.
std::vector<std::string> external_weights(const Files& models) {
  std::vector<std::string> files;
  for (const fs::path& model : models) {
    for (const fs::path& name : read_model(model).data_files)
      files.push_back(fs::absolute(model).parent_path() / name);
  }
  return files;
}

// As definitions, these options reach the manifest, the matching full build and a package that is added to.
Order with_runtime_definitions(Order order) {
  if (!order.recipe.source.empty() && (!order.name.empty() || order.unwind_tables || !order.api.empty()) &&
      !fs::equivalent(order.recipe.source, layout::sources() / "runtime"))
    fail(
        "--api, --name and --unwind-tables are for the ONNX runtime. Another project chooses its own names "
        "and "
        "flags");
  if (!order.name.empty()) {
    check_package_name(order.name);
    order.definitions.push_back(fmt::format("{}={}", kNameOption, order.name));
  }
  check_api_name(order.api);
  if (!order.api.empty() && !order.name.empty())
    fail("--name does not go with --api, which gives onnxruntime's names");
  if (!order.api.empty()) order.definitions.push_back(fmt::format("{}={}", kStandInOption, order.api));
  if (order.unwind_tables) order.definitions.emplace_back("WHITTLE_UNWIND_TABLES=ON");
  return order;
}

// Every check runs on the staged package, so that a faulty one never replaces a good one.
class Maker {
 public:
  Maker(const Order& order, Recipe recipe, bool json)
      : order_(order), plan_{recipe, std::move(recipe), {}}, json_(json) {}

  Outcome make(OutputLock& lock) {
    build();
    Verification verification(order_, plan_, package_, scratch_.path(), json_);
    if (!order_.purpose.empty()) verify(verification);
    if (status_ == kDone) {
      archives_ = write_archives(open_package(package_.root), order_.archives, plan_.original.source,
                                 plan_.original.toolchain);
      check_sizes(verification);
    }
    if (status_ == kDone) {
      lock.acquire();
      deliver();
    } else {
      reject();
    }
    const Manifest& manifest = package_.manifest;
    report_.update({{"ok", status_ == kDone},
                    {"mode", manifest.mode},
                    {"target", manifest.target},
                    {"isa", manifest.isa},
                    {"gates", flatten(manifest.gates).size()},
                    {"sizes", manifest.sizes}});
    return {status_, report_};
  }

 private:
  void build() {
    Recipe& recipe = plan_.recipe;
    const Files given = order_.stats.empty() ? Files() : stats::find_files(order_.stats);
    if (recipe.mode == "on") recipe = recipe.kind->with_gates(recipe);
    const Selection selection = select(order_, recipe, given, scratch_.path());
    note("building {}", order_.output.string());
    // Reports call a package by its folder's name.
    const fs::path root = scratch_.path() / "staged" /
                          (fs::absolute(order_.output) / "").lexically_normal().parent_path().filename();
    compile(selection, root);
    package_.manifest.choices.merge(choices_of(order_));
    package_.manifest.replaces = selection.displaced.replaced;
    // Older releases of onnxruntime have their whole version in the name that programs ask for.
    for (const std::string& name : selection.displaced.library_names) {
      if (!fs::exists(root / "lib" / name)) fs::create_symlink("libonnxruntime.so.1", root / "lib" / name);
    }
    write_manifest(root, package_.manifest);
    for (const std::string& name : package_.unused_options) warn("the project does not use -D{}", name);
    remember_recipe(package_.manifest, recipe.source, recipe.toolchain);
    report_["log"] = package_.log.string();
  }

  [[nodiscard]] Kept gates_of(const Files& stats_files) const {
    return plan_.recipe.kind->choose_gates(plan_.recipe, order_.rules, stats_files);
  }

  void compile(const Selection& selection, const fs::path& root) {
    Files files = selection.files;
    const bool measures_cases = !selection.for_cases.empty() && !files.empty();
    const int64_t without_cases =
        measures_cases
            ? section_bytes(stage(plan_.recipe, gates_of(files), scratch_.path() / "without-cases").root)
            : 0;
    files.insert(files.end(), selection.for_cases.begin(), selection.for_cases.end());
    plan_.kept = gates_of(files);
    package_ = stage(plan_.recipe, plan_.kept, root);
    if (std::optional<Cuts>& cuts = plan_.kept.cuts) {
      if (cuts->uncut && (cuts->policy == policy::kCareful || !plan_.recipe.users.empty()) &&
          !gates_pay(*cuts->uncut, root)) {
        note(
            "gates would save next to nothing, so the package gets the provable cuts alone. They need an "
            "optimized build, as with -DCMAKE_BUILD_TYPE=Release");
        const Uncut uncut = *cuts->uncut;
        cuts = cuts->without_cuts();
        fs::remove_all(root);
        package_ = stage(plan_.recipe, plan_.kept, root);
        cuts->uncut = uncut;
      }
      report_["cuts"] = evidence_json(cuts->evidence, cuts->map);
      remarks_ = evidence_text(cuts->evidence, cuts->map);
    }
    if (!measures_cases) return;
    const int64_t added = section_bytes(root) - without_cases;
    report_["bytes_for_cases"] = added;
    remarks_ += fmt::format("The cases added {} bytes of code and data.\n", with_commas(added));
  }

  void verify(Verification& verification) {
    status_ = verification.run(order_.purpose);
    report_["verdict"] = status_ == kDone ? "pass" : status_ == kInconclusive ? "inconclusive" : "fail";
    report_["verify"] = verification.report();
    refusal_ = status_ == kInconclusive ? "it could not be verified (--allow-unverified accepts that)"
                                        : "the package did not pass cc-verify";
    if (status_ != kInconclusive || !order_.allow_unverified) return;
    status_ = kDone;
    package_.manifest.unverified = true;
    write_manifest(package_.root, package_.manifest);
    Json& report = report_["verify"];
    report.update({{"ok", true}, {"allow_unverified", true}});
    const fs::path manifest = manifest_path({});
    if (report["files"].contains(manifest.string()))
      report["files"][manifest.string()] = sha256_of_file(package_.root / manifest);
  }

  void check_sizes(Verification& verification) {
    const Purpose& purpose = order_.purpose;
    size::SizeRequest request = order_.limits;
    const bool compares = !purpose.models.models.empty() || !purpose.command.empty() || request.must_shrink ||
                          !plan_.recipe.users.empty() || (order_.always_measures && !request.has_limit());
    if (const std::optional<Cuts>& cuts = plan_.kept.cuts) {
      const Savings savings = describe_savings(
          *cuts, package_, compares ? verification.reference() : fs::path(), !plan_.recipe.users.empty());
      report_["savings"] = savings.json;
      savings_ = savings.text;
    }
    if (!compares && !order_.always_measures) return;
    request.paths = order_.product_files;
    request.paths.insert(request.paths.begin(), package_.root);
    if (compares) request.reference = {verification.reference()};
    request.reference_is_implied = true;
    if (order_.always_measures && report_.contains("verify")) {
      request.verification = scratch_.path() / "verification.json";
      write_file(request.verification, json_text(report_["verify"]));
    }
    refusal_ = "the package did not pass cc-size";
    try {
      const size::SizeReport sizes = check_size(request);
      report_["size"] = report_json(sizes);
      if (!json_) size_table_ = report_text(sizes);
      if (!sizes.ok()) fmt::print("{}", size_table_);
      status_ = conclude(sizes, !json_);
    } catch (const Error& error) {
      note("error: {}", error.what());
      report_["size"] = {{"ok", false}, {"error", error.what()}};
      status_ = error.status();
    }
  }

  void deliver() {
    remember_models(order_, package_.manifest);
    publish(kPackage, package_.root, order_.output);
    report_["package"] = fs::canonical(order_.output).string();
    report_["archives"] = archives_;
    report_["external_weights"] = external_weights(order_.purpose.models.models);
    if (report_.contains("size")) report_["size"]["package"] = report_["package"];
    if (!json_) print_summary();
  }

  // Moves a failed package into the cache for inspection. Its archives are deleted, so that nobody mistakes
  // them for a release.
  void reject() {
    for (const std::string& archive : archives_) fs::remove(package_.root / archive);
    const fs::path kept =
        held(layout::cache() / "rejected" /
             sha256(fs::weakly_canonical(fs::absolute(order_.output)).string()).substr(0, 12));
    create_folder(kept.parent_path());
    const FileLock lock(kept.parent_path() / "lock");
    fs::remove_all(kept);
    fs::rename(package_.root, kept);
    report_["rejected"] = kept.string();
    if (report_.contains("size")) report_["size"]["package"] = kept.string();
    note("{} was not written, because {}. To look at it, see {}", order_.output.string(), refusal_,
         kept.string());
  }

  void print_summary() const {
    const Manifest& manifest = package_.manifest;
    const std::string contents = manifest.mode == "on"    ? counted(flatten(manifest.gates).size(), "gate")
                                 : manifest.mode == "off" ? "full build"
                                                          : "instrumented build";
    fmt::print("{}Wrote {}: {}, {}, {}\n", remarks_, order_.output.string(), manifest.project, contents,
               manifest.target);
    const auto print_file = [&](const std::string& file) {
      fmt::print("{:>12} bytes  {}\n", with_commas(static_cast<int64_t>(fs::file_size(package_.root / file))),
                 file);
    };
    for (const auto& [file, bytes] : manifest.sizes) {
      if (size_table_.empty()) print_file(file);
    }
    for (const std::string& file : archives_) print_file(file);
    fmt::print("{}{}", size_table_, savings_);
    if (manifest.unverified) {
      fmt::print("The package is not verified, which --allow-unverified accepts and its manifest records.\n");
    } else if (manifest.mode == "on" && order_.purpose.empty()) {
      fmt::print("Nothing was verified, since no model, case or command was given.\n");
    }
  }

  const Order& order_;
  Plan plan_;
  bool json_;
  TemporaryFolder scratch_{layout::cache() / "builds"};
  Staged package_;
  std::vector<std::string> archives_;
  Json report_ = {{"ok", false}, {"verdict", "none"}, {"package", nullptr}};
  std::string remarks_;
  std::string size_table_;
  std::string savings_;
  std::string refusal_;  // why the package is not written, if status_ says so
  int status_ = kDone;
};

}  // namespace

Outcome make_package(const Order& given, bool json) {
  OutputLock lock(given.output);
  Order order = with_earlier_choices(with_runtime_definitions(given));
  for (const fs::path& folder : order.real_inputs) order.purpose.models.add_kept(folder);
  Recipe recipe = complete_recipe(order.recipe, order.definitions);
  recipe.is_for_release = !order.archives.formats.empty();
  check_usage(order, recipe);
  check_destination(kPackage, order.output);
  order.purpose.earlier = find_earlier_models(order);
  return Maker(order, std::move(recipe), json).make(lock);
}

}  // namespace tools::build
