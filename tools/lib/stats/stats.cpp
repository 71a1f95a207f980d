#include "stats/stats.hpp"

#include <algorithm>

namespace tools::stats {
namespace {

uint64_t saturating_sum(uint64_t a, uint64_t b) { return a > UINT64_MAX - b ? UINT64_MAX : a + b; }

}  // namespace

void Timing::merge(const Timing& other) {
  if (other.max != 0) min = max == 0 ? other.min : std::min(min, other.min);
  max = std::max(max, other.max);
  total = saturating_sum(total, other.total);
  count = saturating_sum(count, other.count);
}

void Stats::merge(const Stats& other) {
  for (const auto& [gate, timing] : other.gates) gates[gate].merge(timing);
  sources.insert(other.sources.begin(), other.sources.end());
  for (const auto& [hash, model] : other.models) {
    models[hash].paths.insert(model.paths.begin(), model.paths.end());
    models[hash].needs.insert(model.needs.begin(), model.needs.end());
  }
  unoptimized.insert(other.unoptimized.begin(), other.unoptimized.end());
  late.insert(other.late.begin(), other.late.end());
  for (const auto& [gate, hashes] : other.bodies) bodies[gate].insert(hashes.begin(), hashes.end());
}

void Stats::keep_unoptimized() {
  for (const Gate& gate : unoptimized) gates.try_emplace(gate);
}

std::string model_file_name(std::string_view path, const std::string& hash) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const size_t mark = name.rfind(kModelMark);
  const bool is_marked =
      mark != std::string_view::npos && name.size() - mark > 4 && hash.starts_with(name.substr(mark + 1));
  return std::string(is_marked ? name.substr(0, mark) : name);
}

std::string excerpt(std::string_view text) {
  constexpr size_t kLongest = 200;
  std::string shown(text.substr(0, kLongest));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return '\'' + shown + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace tools::stats
