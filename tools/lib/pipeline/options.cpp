#include "pipeline/options.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace tools::build {
namespace {

using enum Meaning;

#define FIELD(member) [](Order& order) -> Field { return &order.member; }

constexpr Option kOptions[] = {
    {.field = FIELD(stats),
     .flags = "STATS",
     .help = "Stats files, folders, globs, packages or manifests",
     .key = "stats",
     .meaning = kPaths},
    {.field = FIELD(output),
     .flags = "-o,--output",
     .value_name = "PKG",
     .help = "The package's folder; an earlier package there is replaced",
     .key = "output",
     .meaning = kPaths},
    {.field = FIELD(purpose.models.models),
     .flags = "-m,--model",
     .value_name = "MODEL",
     .help = "Collect this model, and verify the package with it",
     .key = "models",
     .meaning = kFiles},
    {.field = FIELD(purpose.models.inputs),
     .flags = "-i,--input",
     .value_name = "[MODEL:]IN.npz",
     .help = "Inputs for the models",
     .key = "inputs",
     .meaning = kFiles},
    {.field = FIELD(purpose.models.shapes),
     .flags = "--shape",
     .value_name = "[MODEL:]NAME=1x3x224x224",
     .help = "The shape of a generated input",
     .key = "shapes",
     .meaning = kPairs},
    {.field = FIELD(real_inputs),
     .flags = "--real-inputs",
     .value_name = "DIR",
     .help = "Collect and verify the models and inputs that cc-collect --keep-inputs wrote",
     .key = "real_inputs",
     .meaning = kFiles},
    {.field = FIELD(purpose.cases),
     .flags = "--cases",
     .value_name = "DIR",
     .help = "Keep what these cases need too, and verify with them",
     .key = "cases",
     .meaning = kFiles},
    {.field = FIELD(rules.keep),
     .flags = "--keep",
     .value_name = "PATTERN",
     .help = "Keep these gates too, such as 'Conv*'; repeats",
     .key = "keep"},
    {.field = FIELD(unoptimized),
     .flags = "--unoptimized",
     .help = "Keep what the models need with the session option optimize=0 too",
     .key = "unoptimized",
     .remembered = true},
    {.field = FIELD(rules.policy),
     .flags = "--policy",
     .value_name = "POLICY",
     .help = "For an annotated project: none (the default), careful or aggressive",
     .key = "policy"},
    {.field = FIELD(recipe.users.apps),
     .flags = "--app",
     .value_name = "PROGRAM",
     .help = "With --source: export only what this built program or library imports; repeats",
     .key = "apps",
     .meaning = kPaths},
    {.field = FIELD(recipe.users.lists),
     .flags = "--exports",
     .value_name = "FILE",
     .help = "With --source: export only the symbols in this list, and those of --app; repeats",
     .key = "exports",
     .meaning = kFiles},
    {.field = FIELD(recipe.users.symbols), .key = kSymbolsKey, .remembered = true},
    {.field = FIELD(reference),
     .flags = "--reference",
     .value_name = "PKG",
     .help = "The full build to compare with"},
    {.field = FIELD(purpose.peer),
     .flags = "--peer",
     .value_name = "PATH",
     .help = "Verify against onnxruntime too: that of this library or Python (default: the Python on PATH)",
     .key = "peer",
     .meaning = kPeer},
    {.field = FIELD(allow_unverified),
     .flags = "--allow-unverified",
     .help = "Write the package even if its verification is inconclusive",
     .key = "allow_unverified"},
    {.field = FIELD(recipe.isa),
     .flags = "--isa",
     .value_name = "LIST",
     .help = "Instruction sets, such as baseline,avx2 (default: for every CPU)",
     .key = "isa",
     .meaning = kList},
    {.field = FIELD(api),
     .flags = "--api",
     .value_name = "onnxruntime",
     .help = "Stand in for onnxruntime's Python module and library, in the package and for a command",
     .key = "api"},
    {.field = FIELD(name),
     .flags = "--name",
     .value_name = "NAME",
     .help = "Name the library and its symbols, so that it can share a process with another package",
     .key = "name"},
    {.field = FIELD(unwind_tables),
     .flags = "--unwind-tables",
     .help = "Let backtrace() and crash reporters walk through the library",
     .key = "unwind_tables"},
    {.field = FIELD(limits.must_shrink),
     .flags = "--must-shrink",
     .help = "Fail unless the package is smaller than the full build",
     .key = "must_shrink"},
    {.field = FIELD(recipe.toolchain),
     .flags = "--toolchain,--target",
     .value_name = "NAME|FILE",
     .help = "Cross-compile for one of --list-targets, or with a CMake toolchain file",
     .key = "target",
     .meaning = kTarget},
    {.field = FIELD(definitions),
     .flags = "-D",
     .value_name = "NAME=VALUE",
     .help = "A definition for CMake",
     .key = "options",
     .meaning = kPairs},
    {.field = FIELD(recipe.source),
     .flags = "--source",
     .value_name = "DIR",
     .help = "A CMake project (default: the ONNX runtime)",
     .key = "source",
     .meaning = kFiles},
    {.field = FIELD(recipe.cmake_dir),
     .flags = "--cmake-dir",
     .value_name = "FOLDER",
     .help = "Where in that project the top CMakeLists.txt is",
     .key = "cmake_dir"},
    {.field = FIELD(recipe.mode),
     .flags = "--mode",
     .value_name = "MODE",
     .help = "on (the default), off for a full build, or collect"},
    {.field = FIELD(archives.formats),
     .flags = "--archive",
     .value_name = "LIST",
     .help = "Also write PKG/dist/ with a tar.gz, zip, deb, wheel or npm",
     .key = "archives",
     .remembered = true},
    {.field = FIELD(archives.name),
     .flags = "--archive-name",
     .value_name = "NAME",
     .help = "The archives' name (default: after the project)",
     .key = "archive_name",
     .remembered = true},
    {.field = FIELD(archives.version),
     .flags = "--archive-version",
     .value_name = "VERSION",
     .help = "Their version (default: Whittle's)",
     .key = "archive_version",
     .remembered = true},
    {.field = FIELD(purpose.command), .key = "command"},
    {.field = FIELD(product_files), .key = "files", .meaning = kFiles},
    {.field = FIELD(limits.debug), .key = "debug", .meaning = kFiles},
    {.field = FIELD(limits.measure), .key = "measure"},
    {.field = FIELD(limits.history), .key = "history", .meaning = kPaths},
    {.field = FIELD(limits.budgets), .key = "budget"},
    {.field = FIELD(limits.baseline), .key = "baseline", .meaning = kPaths},
    {.field = FIELD(limits.max_growth), .key = "max_growth"},
};

static_assert(std::ranges::none_of(kOptions,
                                   [](const Option& option) {
                                     return option.remembered && option.meaning != Meaning::kWords &&
                                            option.meaning != Meaning::kList;
                                   }),
              "archives ship the manifest, so it must not remember a path or a definition");

#undef FIELD

template <class T>
constexpr bool kIsList = requires(T field) { field.emplace_back(); };

// Empty if the option is not set.
Words words_of(const Option& option, Order& order) {
  const auto read = []<class T>(const T* field) -> Words {
    if constexpr (std::is_same_v<T, bool>) {
      return *field ? Words{"true"} : Words();
    } else if constexpr (std::is_same_v<T, std::optional<std::string>>) {
      return *field ? Words{**field} : Words();
    } else if constexpr (kIsList<T>) {
      return Words(field->begin(), field->end());
    } else {
      return field->empty() ? Words() : Words{*field};
    }
  };
  return std::visit(read, option.field(order));
}

}  // namespace

std::span<const Option> options() { return kOptions; }

void add_options(CommandLine& command_line, Order& order) {
  for (const Option& option : kOptions) {
    const auto add = [&]<class T>(T* field) {
      if constexpr (std::is_same_v<T, bool>) {
        command_line.flag(option.flags, *field, option.help);
      } else if constexpr (std::is_same_v<T, std::optional<std::string>>) {
        command_line.optional_value(option.flags, option.value_name, *field, option.help);
      } else {
        command_line.option(option.flags, option.value_name, *field, option.help);
      }
    };
    if (option.flags != nullptr) std::visit(add, option.field(order));
  }
  command_line.trailing_command(order.purpose.command);
}

void set_option(const Option& option, const Words& values, Order& order) {
  const auto set = [&]<class T>(T* field) {
    if constexpr (std::is_same_v<T, bool>) {
      *field = true;
    } else if constexpr (kIsList<T>) {
      field->assign(values.begin(), values.end());
    } else {
      *field = join(values, ",");
    }
  };
  if (!values.empty()) std::visit(set, option.field(order));
}

Manifest::Choices choices_of(Order order) {
  Manifest::Choices choices;
  for (const Option& option : kOptions) {
    if (Words words = words_of(option, order); option.remembered && !words.empty())
      choices[option.key] = std::move(words);
  }
  return choices;
}

void apply_choices(const Manifest::Choices& choices, Order& order) {
  for (const Option& option : kOptions) {
    if (option.remembered && choices.contains(option.key) && words_of(option, order).empty())
      set_option(option, choices.at(option.key), order);
  }
}

}  // namespace tools::build
