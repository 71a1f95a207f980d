#include "annotate/variants.hpp"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Regex.h>

#include <algorithm>

namespace tools::annotate {
namespace {

using policy::Region;
using policy::Spared;

// A function of up to this many nodes may be a mere wrapper.
constexpr int64_t kLargestWrapper = 200;

// What the names of a function's versions have in common: "blur" for blur_c, blur_sse2 and blurAVX2.
std::string stem_of(const std::string& name) {
  static const llvm::Regex kSuffix(
      "(_?(S?SSE[0-9_]*|AVX[0-9A-Z_]*|NEON|SVE2?)|_(s?sse[0-9_]*|avx[0-9a-z_]*|neon|sve2?|bmi2|fma|c|C|"
      "default|"
      "generic|scalar|portable|plain|fallback))$");
  return kSuffix.sub("", name);
}

class Variants {
 public:
  Variants(const Index& index, std::vector<Region>& regions) : index_(index), regions_(regions) {}

  void tie() {
    families_ = find_families();
    const std::vector<bool> special = find_special_code();
    std::vector<Region> ties;
    std::vector<bool> is_tied(regions_.size());
    const auto add = [&](uint32_t number, Spared kind, const std::set<uint32_t>& uses) {
      const bool chooses = kind == Spared::kCpuVariant;
      ties.push_back({.name = regions_[number].name + (chooses ? "/dispatch" : "/siblings"),
                      .file = regions_[number].file,
                      .line = regions_[number].line,
                      .function = number,
                      .spared = kind,
                      .uses = {uses.begin(), uses.end()}});
      for (const uint32_t used : uses) is_tied[used] = is_tied[used] || used != number || !chooses;
    };
    for (const std::set<uint32_t>& family : families_) {
      add(*family.begin(), Spared::kCpuSiblings, family);
      in_family_.insert(family.begin(), family.end());
    }
    for (uint32_t number = 0; number < regions_.size(); ++number) {
      if (regions_[number].function) continue;
      if (is_variant(number)) {
        // What a variant calls can depend on the CPU too, as with the width of its vectors.
        add(number, Spared::kCpuVariant, {regions_[number].uses.begin(), regions_[number].uses.end()});
      } else if (const std::set<uint32_t> choices = choices_of(number, special); !choices.empty()) {
        add(number, Spared::kCpuVariant, choices);
      }
    }
    for (uint32_t number = 0; number < regions_.size(); ++number) {
      if (is_variant(number) && is_tied[number] && !index_.sightings[number]->is_chosen_elsewhere)
        regions_[number].spared = Spared::kNo;
    }
    regions_.insert(regions_.end(), ties.begin(), ties.end());
  }

 private:
  [[nodiscard]] bool is_variant(uint32_t number) const {
    return regions_[number].spared == Spared::kCpuVariant;
  }

  // Functions whose names differ only in an instruction set. A family counts only with a member that runs on
  // every CPU: otherwise the workload's CPU may have taken a way that is not among them.
  [[nodiscard]] std::vector<std::set<uint32_t>> find_families() const {
    std::map<std::string, std::set<uint32_t>> by_stem;
    std::set<uint32_t> for_every_cpu;
    for (const auto& [key, number] : index_.numbers) {
      if (index_.sightings[number]->kind != Kind::kFunction || key.form.empty()) continue;
      by_stem[stem_of(key.form)].insert(number);
      if (!is_variant(number) || llvm::StringRef(key.form).ends_with_insensitive("sse2"))
        for_every_cpu.insert(number);
    }
    std::vector<std::set<uint32_t>> families;
    for (const auto& [stem, members] : by_stem) {
      if (members.size() > 1 && std::ranges::any_of(members, [&](uint32_t one) { return is_variant(one); }) &&
          std::ranges::any_of(members, [&](uint32_t one) { return for_every_cpu.contains(one); }))
        families.push_back(members);
    }
    return families;
  }

  // What has to stay once a function has run, because it may choose otherwise on another CPU. Pointing to a
  // family does not run it, so if all the variants here are in families, those decide for themselves.
  [[nodiscard]] std::set<uint32_t> choices_of(uint32_t number, const std::vector<bool>& special) const {
    Dispatch dispatch = dispatch_of(number, special);
    const auto is_loose = [&](uint32_t used) { return special[used] && !in_family_.contains(used); };
    if (dispatch.calls_special || std::ranges::any_of(dispatch.siblings, is_loose)) return dispatch.siblings;
    const auto is_assembly = [&](const std::string& symbol) { return index_.resolve({symbol}).empty(); };
    for (const uint32_t part : parts_of(number)) {
      if (std::ranges::any_of(index_.sightings[part]->variants, is_assembly)) return dispatch.siblings;
    }
    std::erase_if(dispatch.siblings, [&](uint32_t used) { return in_family_.contains(used); });
    return dispatch.siblings;
  }

  // How a function or a table chooses among CPU variants, which are functions for a specific instruction set.
  struct Dispatch {
    bool uses_special = false;
    bool calls_special = false;
    std::set<uint32_t> siblings;  // the alternatives it may choose, and its inner regions that choose
    bool has_portable_sibling = false;
  };

  [[nodiscard]] std::vector<uint32_t> parts_of(uint32_t number) const {
    std::vector<uint32_t> parts = {number};
    std::set<uint32_t> seen = {number};
    for (size_t next = 0; next < parts.size(); ++next) {
      for (const Key& inner : index_.sightings[parts[next]]->inner) {
        if (seen.insert(index_.numbers.at(inner)).second) parts.push_back(index_.numbers.at(inner));
      }
    }
    return parts;
  }

  [[nodiscard]] Dispatch dispatch_of(uint32_t number, const std::vector<bool>& special) const {
    const std::vector<uint32_t> parts = parts_of(number);
    Dispatch dispatch;
    std::set<std::string> special_types;
    for (const uint32_t part : parts) {
      special_types.insert(index_.sightings[part]->variant_types.begin(),
                           index_.sightings[part]->variant_types.end());
      const std::set<uint32_t> pointed_to = index_.resolve(index_.sightings[part]->addresses);
      for (const uint32_t used : index_.resolve(index_.sightings[part]->uses)) {
        if (!special[used]) continue;
        special_types.insert(index_.sightings[used]->type);
        dispatch.calls_special |= !pointed_to.contains(used);
      }
    }
    dispatch.uses_special = !special_types.empty();
    if (!dispatch.uses_special) return dispatch;
    // In code that queries the CPU, an alternative may take different arguments from the variant.
    const bool asks =
        std::ranges::any_of(parts, [&](uint32_t part) { return index_.sightings[part]->asks_about_cpu; });
    const auto is_rival = [&](const std::string& type) {
      const bool takes_arguments = !type.empty() && !type.ends_with("(void)") && !type.ends_with("()");
      return special_types.contains(type) || (asks && takes_arguments);
    };
    for (const uint32_t part : parts) {
      std::set<uint32_t> chosen = index_.resolve(index_.sightings[part]->addresses);
      for (const uint32_t used : index_.resolve(index_.sightings[part]->uses)) {
        if (is_rival(index_.sightings[used]->type)) chosen.insert(used);
      }
      dispatch.has_portable_sibling |=
          std::ranges::any_of(chosen, [&](uint32_t used) { return !special[used]; });
      if (!chosen.empty() && part != number) dispatch.siblings.insert(part);
      dispatch.siblings.merge(chosen);
    }
    return dispatch;
  }

  // Whether each variant that a function uses comes with its own portable version, as blur_avx2 with blur_c.
  [[nodiscard]] bool serves_every_cpu(uint32_t number, const std::vector<bool>& special) const {
    std::set<uint32_t> used;
    for (const uint32_t part : parts_of(number)) used.merge(index_.resolve(index_.sightings[part]->uses));
    const auto is_fallback = [&](uint32_t member) { return !special[member] && used.contains(member); };
    return std::ranges::all_of(used, [&](uint32_t one) {
      return !special[one] || std::ranges::any_of(families_, [&](const std::set<uint32_t>& family) {
        return family.contains(one) && std::ranges::any_of(family, is_fallback);
      });
    });
  }

  // Marks CPU variants and the wrappers that lead to them. A function with a portable path of its own is not
  // marked, unless it is small enough to be a wrapper that has a portable alternative elsewhere.
  [[nodiscard]] std::vector<bool> find_special_code() const {
    std::vector<bool> special;
    for (const Region& region : regions_) special.push_back(region.spared == Spared::kCpuVariant);
    std::vector<std::vector<uint32_t>> users(regions_.size());
    std::vector<uint32_t> waiting;
    for (uint32_t number = 0; number < regions_.size(); ++number) {
      for (const uint32_t used : regions_[number].uses)
        users[used].push_back(regions_[number].function.value_or(number));
      if (!regions_[number].function) waiting.push_back(number);
    }
    while (!waiting.empty()) {
      const uint32_t number = waiting.back();
      waiting.pop_back();
      if (special[number]) continue;
      const Dispatch dispatch = dispatch_of(number, special);
      const bool is_thin =
          dispatch.calls_special && index_.sightings[number]->size_with_inner <= kLargestWrapper;
      if (!dispatch.uses_special || (dispatch.has_portable_sibling && !is_thin)) continue;
      if (dispatch.has_portable_sibling && serves_every_cpu(number, special)) continue;
      special[number] = true;
      waiting.insert(waiting.end(), users[number].begin(), users[number].end());
    }
    return special;
  }

  const Index& index_;
  std::vector<Region>& regions_;
  std::vector<std::set<uint32_t>> families_;
  std::set<uint32_t> in_family_;
};

}  // namespace

void tie_cpu_variants(const Index& index, std::vector<Region>& regions) { Variants(index, regions).tie(); }

}  // namespace tools::annotate
