#include "verify/command_peer.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <regex>

#include "compare/describe.hpp"
#include "compare/ranged.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "values/npz.hpp"
#include "verify/noise.hpp"

namespace tools {
namespace {

// The tools cannot see which models the program ran, so this is the allowance of a deep model in f32.
constexpr double kFraction = 1e-3;
constexpr Tolerance kForText = {.relative = kFraction, .absolute = 1e-5};

struct Contrast {
  std::vector<std::string> differences;
  std::vector<std::string> unreadable;  // files that differ in a format whose numbers cannot be read
  size_t files = 0;
  bool shows_something = false;
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// A number with a fraction or an exponent. Whole numbers are labels and counts, and have to be equal.
struct Decimal {
  double value;
  double last_place;
  size_t length;
};

std::optional<Decimal> decimal_at(std::string_view text) {
  const size_t sign = text.starts_with('-') ? 1 : 0;
  if (text.size() <= sign || !is_digit(text[sign])) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view spelled(text.data(), end);
  const size_t exponent_at = std::min(spelled.find_first_of("eE"), spelled.size());
  const size_t point = spelled.find('.');
  if (error != std::errc() || (point == std::string_view::npos && exponent_at == spelled.size()))
    return std::nullopt;
  const int decimals = point == std::string_view::npos ? 0 : static_cast<int>(exponent_at - point - 1);
  const int exponent =
      exponent_at == spelled.size() ? 0 : std::atoi(std::string(spelled.substr(exponent_at + 1)).c_str());
  // Rounding to the last digit may go either way. One or two digits are likelier a setting or a version.
  const bool is_rounded = std::ranges::count_if(spelled.substr(0, exponent_at), is_digit) > 2 && decimals > 1;
  return Decimal{value, is_rounded ? std::pow(10.0, exponent - decimals) : 0, spelled.size()};
}

std::string line_around(std::string_view text, size_t at) {
  constexpr size_t kReach = 50;
  const size_t start = std::max(text.substr(0, at).rfind('\n') + 1, at - std::min(at, kReach));
  const std::string_view part = text.substr(start, 2 * kReach);
  return printable(part.substr(0, part.find('\n')));
}

// onnxruntime's int64 arrays have numpy's other 64-bit type, which numpy names when it prints one.
size_t skip_padding(std::string_view text, size_t at) {
  constexpr std::string_view kType = "dtype=int64";
  at = std::min(text.find_first_not_of(' ', at), text.size());
  if (!text.substr(at).starts_with(',')) return at;
  const size_t word = std::min(text.find_first_not_of(" \n", at + 1), text.size());
  return text.substr(word).starts_with(kType) ? word + kType.size() : at;
}

// Spaces do not count, since numpy and tables pad numbers to the widest.
std::optional<std::string> text_difference(std::string_view ours, std::string_view theirs,
                                           const Tolerance& tolerance) {
  for (size_t a = 0, b = 0;;) {
    a = skip_padding(ours, a);
    b = skip_padding(theirs, b);
    if (a == ours.size() && b == theirs.size()) return std::nullopt;
    const std::optional<Decimal> x = decimal_at(ours.substr(a));
    const std::optional<Decimal> y = decimal_at(theirs.substr(b));
    const auto word_at = [](std::string_view text, size_t at) {
      const auto digits = static_cast<size_t>(std::find_if_not(text.begin() + at, text.end(), is_digit) -
                                              (text.begin() + at));
      return text.substr(at, std::max<size_t>(digits, 1));
    };
    const bool is_close =
        x && y &&
        std::abs(x->value - y->value) <= tolerance.absolute + (tolerance.relative * std::abs(y->value)) +
                                             (1.01 * std::min(x->last_place, y->last_place));
    if (!is_close && (x || y || word_at(ours, a) != word_at(theirs, b))) {
      return fmt::format("differs in line {}\n  package:     {}\n  onnxruntime: {}",
                         std::ranges::count(ours.substr(0, a), '\n') + 1, line_around(ours, a),
                         line_around(theirs, b));
    }
    const size_t length = word_at(ours, a).size();
    a += is_close ? x->length : length;
    b += is_close ? y->length : length;
  }
}

// The samples of a plain WAV file of 16-bit integers or of floats, after its header as bytes.
std::optional<Values> wave_in(std::string_view bytes) {
  constexpr size_t kFormatAt = 20;
  constexpr size_t kBitsAt = 34;
  const size_t data = bytes.find("data", kBitsAt);
  if (!bytes.starts_with("RIFF") || data == std::string_view::npos || data + 8 > bytes.size() ||
      bytes.substr(8, 8) != "WAVEfmt ")
    return std::nullopt;
  const bool is_float = bytes[kFormatAt] == 3 && bytes[kBitsAt] == 32;
  if (!is_float && (bytes[kFormatAt] != 1 || bytes[kBitsAt] != 16)) return std::nullopt;
  const std::string_view body = bytes.substr(data + 8);
  std::vector<float> samples(body.size() / (is_float ? 4 : 2));
  for (size_t i = 0; i < samples.size(); ++i) {
    int16_t whole = 0;
    std::memcpy(&whole, &body[2 * i], sizeof whole);
    samples[i] = static_cast<float>(whole) / 32768;
    if (is_float) std::memcpy(&samples[i], &body[4 * i], sizeof(float));
  }
  Tensor header{WHITTLE_UINT8, {static_cast<int64_t>(data)}};
  header.bytes.assign(bytes.begin(), bytes.begin() + data);
  Tensor sound{WHITTLE_FLOAT32, {static_cast<int64_t>(samples.size())}};
  const auto* first = reinterpret_cast<const char*>(samples.data());
  sound.bytes.assign(first, first + (samples.size() * sizeof(float)));
  return Values{tensor_value("header", header), tensor_value("samples", sound)};
}

std::optional<Values> numbers_in(const fs::path& name, const fs::path& copy) {
  if (name.extension() != ".npy" && name.extension() != ".npz") return wave_in(MappedFile(copy).bytes());
  try {
    return read_arrays(copy);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<Difference> array_differences(const Values& ours, const Values& theirs,
                                          const std::optional<Tolerance>& tolerance) {
  if (tolerance || !std::ranges::equal(ours, theirs, {}, &Value::name, &Value::name))
    return compare_values(ours, theirs, tolerance);
  std::vector<Difference> differences;
  for (size_t i = 0; i < ours.size(); ++i)
    std::ranges::move(compare_in_range(ours[i], theirs[i], {kFraction}), std::back_inserter(differences));
  return differences;
}

// An empty name is standard output.
void compare_contents(const fs::path& name, const fs::path& our_file, const fs::path& their_file,
                      const std::optional<Tolerance>& tolerance, Contrast& contrast) {
  const std::string what = name.empty() ? "standard output" : "the file " + printable(name.string());
  const MappedFile ours(our_file);
  const MappedFile theirs(their_file);
  contrast.shows_something |= !ours.bytes().empty();
  if (ours.bytes() == theirs.bytes()) return;
  const std::optional<Values> our_numbers = numbers_in(name, our_file);
  const std::optional<Values> their_numbers = numbers_in(name, their_file);
  if (our_numbers && their_numbers) {
    for (const Difference& difference : array_differences(*our_numbers, *their_numbers, tolerance))
      contrast.differences.push_back(what + ": " + difference_text(difference));
  } else if (ours.bytes().find('\0') != std::string_view::npos) {
    contrast.unreadable.push_back(what);
  } else if (const auto difference =
                 text_difference(ours.bytes(), theirs.bytes(), tolerance.value_or(kForText))) {
    contrast.differences.push_back(what + ' ' + *difference);
  }
}

// Standard output, and the files that are surely results.
Contrast compare_sides(const Side& ours, const Side& theirs, const std::vector<std::string>& command,
                       const std::optional<Tolerance>& tolerance) {
  Contrast contrast;
  compare_contents({}, ours.output, theirs.output, tolerance, contrast);
  std::map<fs::path, fs::path> files = ours.files;
  files.insert(theirs.files.begin(), theirs.files.end());
  for (const auto& [name, copy] : files) {
    if (!is_surely_result(name, command)) continue;
    const auto copy_in = [&](const Side& side) {
      return side.files.contains(name) ? side.files.at(name) : fs::path();
    };
    if (copy_in(ours).empty() != copy_in(theirs).empty()) {
      contrast.differences.push_back(fmt::format("the file {} was left only with the {}",
                                                 printable(name.string()),
                                                 (copy_in(ours).empty() ? theirs : ours).name));
    } else if (!copy_in(ours).empty()) {
      compare_contents(name, copy_in(ours), copy_in(theirs), tolerance, contrast);
      ++contrast.files;
    }
  }
  return contrast;
}

// The lines of a log, less those about the runtime and its speed.
std::vector<std::string> lines_with_results(const fs::path& file) {
  static const std::regex kOfRuntime(R"(onnxruntime|provider|\btime\b|elapsed|latency|\bRTF\b|/s\b|s/it\b)",
                                     std::regex::icase);
  std::vector<std::string> lines = split(without_times(MappedFile(file).bytes()), '\n');
  std::erase_if(lines,
                [](const std::string& line) { return line.empty() || std::regex_search(line, kOfRuntime); });
  return lines;
}

// Standard error and the other files are mostly logs and caches, but may hold the results too. This describes
// one that differs, in a part that two runs on onnxruntime agree on.
std::string doubt_about_logs(const Side& ours, const Side& real, const std::function<const Side&()>& again,
                             const std::vector<std::string>& command,
                             const std::optional<Tolerance>& tolerance) {
  const auto file_of = [](const Side& side, const fs::path& name) {
    return name.empty() ? side.errors : side.files.contains(name) ? side.files.at(name) : fs::path();
  };
  std::vector<fs::path> names = {{}};
  for (const auto& [name, copy] : ours.files) {
    if (!copy.empty() && !file_of(real, name).empty() && !is_surely_result(name, command))
      names.push_back(name);
  }
  for (const fs::path& name : names) {
    const std::string what = name.empty() ? "standard error" : "the file " + printable(name.string());
    const auto differ = [&](const Side& one) {
      if (file_of(one, name).empty()) return true;
      Contrast contrast;
      compare_contents(name, file_of(one, name), file_of(real, name), tolerance, contrast);
      return !contrast.differences.empty() || !contrast.unreadable.empty();
    };
    if (!differ(ours)) continue;
    if (MappedFile(file_of(ours, name)).bytes().find('\0') != std::string_view::npos) {
      if (!differ(again())) return what + " differs";
      continue;
    }
    const std::vector<std::string> our_lines = lines_with_results(file_of(ours, name));
    const std::vector<std::string> their_lines = lines_with_results(file_of(real, name));
    if (our_lines == their_lines || file_of(again(), name).empty()) continue;
    const std::vector<std::string> repeated = lines_with_results(file_of(again(), name));
    for (size_t at = 0; at < their_lines.size() && repeated.size() == their_lines.size(); ++at) {
      const std::string line = at < our_lines.size() ? our_lines[at] : "";
      if (their_lines[at] == repeated[at] &&
          text_difference(line, their_lines[at], tolerance.value_or(kForText))) {
        return fmt::format("{} differs\n  package:     {}\n  onnxruntime: {}", what, line_around(line, 0),
                           line_around(their_lines[at], 0));
      }
    }
  }
  return {};
}

// Empty if it ran properly.
std::string fault_of_peer(const Side& real) {
  if (!real.trace.exit().ok())
    return fmt::format("without the package, it {}\n{}", real.trace.exit().describe(),
                       last_lines(read_file(real.errors), 5));
  const auto is_whittles = [](const fs::path& file) {
    return MappedFile(file).bytes().find("whittle_session_run") != std::string_view::npos;
  };
  const std::set<fs::path>& loaded = real.evidence.other_onnxruntimes;
  if (loaded.empty() || !real.evidence.binaries.empty() || std::ranges::any_of(loaded, is_whittles))
    return "without the package, it did not use a real onnxruntime. Install one, and take any stand-in off "
           "PYTHONPATH and LD_LIBRARY_PATH";
  return {};
}

}  // namespace

Check compare_command_with_peer(const Side& ours, const Side& real, const std::function<Side()>& again,
                                const std::vector<std::string>& command,
                                const std::optional<Tolerance>& tolerance) {
  Check check{.kind = "command",
              .name = join(command, " "),
              .against = "onnxruntime",
              .tolerance = tolerance,
              .by_range = !tolerance};
  check.doubt = fault_of_peer(real);
  if (!check.doubt.empty()) return check;
  const Contrast contrast = compare_sides(ours, real, command, tolerance);
  check.compared = "status, output and " + counted(contrast.files, "file");
  if (!contrast.shows_something)
    check.doubt = "the command left nothing to compare in its output or its folder.";
  std::optional<Side> second_run;
  const auto repeated = [&]() -> const Side& {
    return second_run ? *second_run : second_run.emplace(again());
  };
  if (contrast.differences.empty() && contrast.unreadable.empty()) {
    if (const std::string doubt = doubt_about_logs(ours, real, repeated, command, tolerance);
        !doubt.empty()) {
      check.doubt = doubt +
                    "\nIf that is a result, have it printed or written to the current folder. If not, send "
                    "it to /dev/null.";
    }
    return check;
  }
  const Contrast twice = compare_sides(repeated(), real, command, tolerance);
  if (!twice.differences.empty() || !twice.unreadable.empty()) {
    check.doubt =
        "its results differ between two runs on onnxruntime, as those of a model that draws random numbers "
        "do. "
        "Turn that off, or verify without --peer.";
  } else if (!contrast.differences.empty()) {
    check.errors = contrast.differences;
  } else {
    check.doubt = fmt::format(
        "{} differs, and rounding cannot be told from a fault in its format. Have the program write text, "
        ".npy or WAV.",
        contrast.unreadable.front());
  }
  return check;
}

}  // namespace tools
