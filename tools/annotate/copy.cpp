#include "annotate/copy.hpp"

#include <algorithm>

#include "codegen/headers.hpp"
#include "stats/csv.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tools::annotate {
namespace {

// With this, the copy also builds without cc-build.
constexpr std::string_view kPrologue = "#ifndef CC_AT\n#define CC_AT(number) ((void)0)\n#endif\n#line 1\n";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

class Copier {
 public:
  Copier(const fs::path& source, const fs::path& copy, const fs::path& output)
      : source_(fs::canonical(source)), copy_(copy), output_(fs::weakly_canonical(output)) {
    copy_folder(source_, copy);
  }

 private:
  [[nodiscard]] bool is_left_out(const fs::path& folder) const {
    const fs::path name = folder.filename();
    const bool is_product = !fs::exists(folder / "CMakeLists.txt")
                                ? fs::exists(folder / "CMakeCache.txt")
                                : fs::exists(policy::gate_map_path(folder));
    return name == ".git" || name == ".hg" || name == ".svn" || folder == output_ ||
           folder == copy_.parent_path() || is_product;
  }

  void copy_folder(const fs::path& from, const fs::path& to) {
    create_folder(to);
    open_.push_back(from);
    for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
      const fs::path target = to / entry.path().filename();
      std::error_code dangling;
      const fs::path real = fs::canonical(entry, dangling);
      if (dangling) continue;
      if (entry.is_symlink() && is_within(real, source_)) {
        fs::create_symlink((copy_ / real.lexically_relative(source_)).lexically_relative(to), target);
      } else if (fs::is_directory(real)) {
        const bool loops =
            std::ranges::any_of(open_, [&](const fs::path& folder) { return is_within(folder, real); });
        if (!loops && !is_left_out(real)) copy_folder(real, target);
      } else if (fs::is_regular_file(real)) {
        fs::copy_file(real, target);
        fs::permissions(target, fs::perms::owner_write, fs::perm_options::add);
      }
    }
    open_.pop_back();
  }

  fs::path source_;
  fs::path copy_;
  fs::path output_;
  std::vector<fs::path> open_;
};

std::string with_insertions(std::string_view text, const Insertions& insertions) {
  size_t done = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  std::string edited(text.substr(0, done));
  edited += kPrologue;
  for (const auto& [offset, insertion] : insertions) {
    edited.append(text.substr(done, offset - done)).append(insertion);
    done = offset;
  }
  return edited.append(text.substr(done));
}

// For each region, a C string with the rows that its first hit appends to the stats.
std::string rows_text(const policy::GateMap& map) {
  const auto row = [](const std::string& domain, const std::string& name) {
    return fmt::format("{},{},0,0,0,0,1\n", domain, stats::csv_field(name));
  };
  std::string text;
  for (const policy::Region& region : map.regions) {
    std::string rows;
    if (region.gated) rows = row(map.project, region.name);
    if (region.gated && !region.hash.empty())
      rows += row("cc.body", fmt::format("{} {} {}", region.hash, map.project, region.name));
    text += codegen::c_string(rows) + ",\n";
  }
  return text;
}

}  // namespace

void copy_project(const fs::path& source, const fs::path& copy, const fs::path& output) {
  Copier(source, copy, output);
}

void apply_plan(const Plan& plan, const fs::path& copy) {
  for (const auto& [file, insertions] : plan.edits)
    write_file(copy / file, with_insertions(read_file(copy / file), insertions));
  write_file(policy::gate_map_path(copy), gate_map_text(plan.map));
  write_file(copy / "whittle-gates.inc", rows_text(plan.map));
}

}  // namespace tools::annotate
