#include "verify/sight.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runner/value_file.hpp"
#include "values/element_type.hpp"
#include "values/maps.hpp"

namespace tools {

bool shows_nothing(const Value& value) {
  return std::ranges::all_of(value.tensors,
                             [](const Tensor& tensor) { return element_count(tensor.shape) == 0; }) ||
         (value.type != WHITTLE_STRING && has_no_finite_number(value));
}

Sight::Sight(const Workload& workload, size_t run, bool skips_random)
    : model_(read_model(workload.job.model)),
      lineage_(model_, load_values(workload.job.inputs.at(run))),
      generated_(workload.generated()),
      skips_random_(skips_random) {
  for (const Port& port : model_.outputs) {
    if (!skips_random || !lineage_.of(port.name).random) outputs_.push_back(port.name);
  }
  for (const Port& port : model_.inputs) from_inputs_.insert(port.name);
  for (const std::string& value : lineage_.upstream(outputs_)) {
    const Node& node = *lineage_.of(value).node;
    const auto is_from_inputs = [&](const std::string& operand) { return from_inputs_.contains(operand); };
    if (node.op != "Shape" && node.op != "Size" && std::ranges::any_of(lineage_.needs(node), is_from_inputs))
      from_inputs_.insert(value);
  }
}

void Sight::add(const Values& values) {
  for (const Value& value : values) {
    Seen& seen = seen_[value.name];
    const auto meet = [&](const std::string& element) {
      if (!seen.first) seen.first = element;
      seen.varies |= element != *seen.first;
    };
    for (const Tensor& tensor : value.tensors) {
      std::ranges::for_each(tensor.strings, meet);
      const size_t count = tensor.type == WHITTLE_STRING ? 0 : number_count(tensor);
      std::optional<long double> last;
      for (size_t i = 0; i < count && !seen.varies; ++i) {
        const long double number = number_at(tensor, i) + 0.0L;  // adding 0 turns -0 into +0
        if (!std::isfinite(number) || number == last) continue;
        last = number;
        meet(fmt::format("{}", number));
        seen.is_one_fraction |= count == 1 && number != std::trunc(number);
      }
      if (holds_maps(value)) break;  // its keys are the model's own
    }
  }
}

bool Sight::shows(const std::string& value) const {
  const auto found = seen_.find(value);
  if (found == seen_.end() || !found->second.first) return false;
  // A uniform value is acceptable if it does not depend on the inputs, or is an output for the user's own
  // inputs.
  const bool may_be_plain =
      !from_inputs_.contains(value) || (!generated_ && std::ranges::count(outputs_, value) != 0);
  return may_be_plain || found->second.varies || found->second.is_one_fraction;
}

bool Sight::is_computed(const std::string& value) const {
  const Origin& origin = lineage_.of(value);
  return from_inputs_.contains(value) && !origin.exact && !(skips_random_ && origin.random);
}

bool Sight::is_clear() const {
  const bool computes =
      std::ranges::any_of(outputs_, [&](const std::string& name) { return is_computed(name); });
  return std::ranges::any_of(outputs_, [&](const std::string& name) {
    const bool is_moved = lineage_.of(name).exact && seen_.contains(name) && seen_.at(name).first;
    return computes ? is_computed(name) && shows(name) : is_moved || shows(name);
  });
}

std::vector<std::string> Sight::blind_outputs() const {
  std::vector<std::string> names = outputs_;
  std::erase_if(names, [&](const std::string& name) { return shows(name); });
  return names;
}

std::vector<std::string> Sight::computed_up_to(const std::vector<std::string>& values) const {
  std::vector<std::string> computed = lineage_.upstream(values);
  std::erase_if(computed, [&](const std::string& value) { return !is_computed(value); });
  return computed;
}

void judge_sight(const Workload& workload, size_t run, const Values& outputs, Check& check) {
  Sight sight(workload, run, check.kind == "peer");
  sight.add(outputs);
  check.blind_outputs = sight.blind_outputs();
  if (sight.is_clear()) return;
  check.blind = {&workload, run};
  check.doubt = workload.generated()
                    ? "the outputs are all NaN, infinite, empty or one value, on every input that was tried. "
                      "Give real inputs with -i."
                    : "the outputs are all NaN, infinite or empty. Give inputs that lead to numbers with -i.";
}

}  // namespace tools
