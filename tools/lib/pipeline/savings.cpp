#include "pipeline/savings.hpp"

#include "support/table.hpp"
#include "support/text.hpp"

namespace tools::build {
namespace {

constexpr int64_t kLeastSaving = 1024;
// Gates that save less than this share of what static linking leaves are not worth choosing over it.
constexpr double kLeastShare = 0.1;

int64_t total(const Sizes& sizes, int64_t Size::* measure) {
  int64_t bytes = 0;
  for (const auto& [path, size] : sizes) bytes += size.*measure;
  return bytes;
}

// One way to build, with its key in the JSON.
struct Column {
  const char* key;
  const char* heading;
  Sizes sizes;
  int64_t Size::* measure = &Size::file;
};

Savings tabulate(const Sizes& files, std::vector<Column> columns) {
  std::erase_if(columns, [](const Column& column) { return total(column.sizes, column.measure) == 0; });
  Table table{"Where the savings come from, in bytes:", {""}};
  Json json = Json::object();
  for (const Column& column : columns) table.headings.emplace_back(column.heading);
  for (const auto& [path, size] : files) {
    std::vector<std::string>& row = table.rows.emplace_back(1, path);
    for (const Column& column : columns) {
      const int64_t bytes = column.sizes.contains(path) ? column.sizes.at(path).*column.measure : 0;
      row.push_back(bytes == 0 ? "" : with_commas(bytes));
      if (bytes != 0) json[path][column.key] = bytes;
    }
  }
  return {table_text(table), {{"files", json}}};
}

}  // namespace

bool gates_pay(const Uncut& uncut, const fs::path& package) {
  return total(uncut.sizes, &Size::sections) - total(sizes_in(package), &Size::sections) >= kLeastSaving;
}

Savings describe_savings(const Cuts& cuts, const Staged& package, const fs::path& full, bool has_users) {
  const Sizes ours = sizes_in(package.root);
  const Uncut uncut = cuts.uncut.value_or(Uncut{ours, package.with_app});
  const bool has_gates = cuts.policy != policy::kNone;
  const Sizes& trimmed = has_users ? uncut.sizes : uncut.with_app;
  Savings savings = tabulate(ours, {{"full", "full build", full.empty() ? Sizes() : sizes_in(full)},
                                    {"provable", "provable cuts", uncut.sizes},
                                    {"gated", "with gates", has_gates ? ours : Sizes()},
                                    {"with_app", "provable with --app, about", uncut.with_app},
                                    {"static", "static with LTO, about", trimmed, &Size::in_a_program}});
  if (!uncut.with_app.empty()) {
    savings.text +=
        "--app PROGRAM or --exports FILE drops the exports that your programs do not use, with no risk.\n";
  }
  if (package.manifest.choices.contains(kLeftOutKey)) {
    const std::vector<std::string>& programs = package.manifest.choices.at(kLeftOutKey);
    savings.json["left_out"] = programs;
    savings.text +=
        fmt::format("Left out, since they need other exports: {}. --app '{{pkg}}/{}' keeps one.\n",
                    printable(join(programs, ", ")), printable(programs.front()));
  }
  const int64_t linked = total(trimmed, &Size::in_a_program);
  if (linked == 0 || !cuts.uncut) return savings;
  const int64_t saved = total(uncut.sizes, &Size::in_a_program) - total(ours, &Size::in_a_program);
  const bool buy_little = static_cast<double>(saved) < kLeastShare * static_cast<double>(linked);
  savings.json["static_is_better"] = buy_little;
  if (buy_little) {
    savings.text += "Gates buy little here. Static linking with LTO is the better choice, and has no risk.\n";
  } else {
    savings.text +=
        "To get the savings of gates and of static linking, link the package's archive with -flto.\n";
  }
  return savings;
}

}  // namespace tools::build
