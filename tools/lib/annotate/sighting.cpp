#include "annotate/sighting.hpp"

#include <algorithm>

namespace tools::annotate {

void Sighting::merge(Sighting other) {
  // Takes the smaller non-empty string, so that the order in which units are parsed does not matter.
  const auto choose = [](std::string& ours, const std::string& theirs) {
    if (ours.empty() || (!theirs.empty() && theirs < ours)) ours = theirs;
  };
  choose(name, other.name);
  choose(obstacle, other.obstacle);
  choose(hash, other.hash);
  choose(type, other.type);
  function = std::min(function, other.function);
  size = std::max(size, other.size);
  size_with_inner = std::max(size_with_inner, other.size_with_inner);
  calls |= other.calls;
  could_handle_signals |= other.could_handle_signals;
  installs_signal_handlers |= other.installs_signal_handlers;
  writing = std::max(writing, other.writing);
  asks_about_cpu |= other.asks_about_cpu;
  spared = std::max(spared, other.spared);
  defines.merge(other.defines);
  uses.merge(other.uses);
  addresses.merge(other.addresses);
  told_to_write.merge(other.told_to_write);
  called_types.merge(other.called_types);
  variant_types.merge(other.variant_types);
  variants.merge(other.variants);
  is_chosen_elsewhere |= other.is_chosen_elsewhere;
  inner.merge(other.inner);
  if (closes_at != other.closes_at) choose(obstacle, "its braces pair up differently in different files");
}

}  // namespace tools::annotate
