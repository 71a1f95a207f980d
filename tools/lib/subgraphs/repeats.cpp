#include "subgraphs/repeats.hpp"

#include <algorithm>
#include <numeric>
#include <queue>
#include <unordered_set>

namespace tools::subgraphs {
namespace {

constexpr size_t kFewestNodes = 3;
constexpr size_t kMostNodes = 600;
constexpr size_t kSearchedAgainAbove = 20;
// The same kind of anchor may occur up to this many times in one block.
constexpr size_t kMostAnchorsInBlock = 8;
// A limit on matching steps. It keeps the search of an irregular graph short and, unlike a timeout, gives the
// same result on every machine.
constexpr size_t kMostWork = 30'000'000;

class Search {
 public:
  Search(const View& view, const Nodes& allowed) : view_(view), free_(view.size()) {
    std::map<std::string, Nodes> anchors;
    for (const size_t node : allowed) free_[node] = true;
    for (const size_t node : allowed) anchors[context(node)].push_back(node);
    for (const auto& [key, nodes] : anchors) add_candidates(nodes);
  }

  std::vector<Repeat> choose() {
    std::vector<Repeat> chosen;
    while (!candidates_.empty()) {
      Candidate best = candidates_.top();
      candidates_.pop();
      const size_t before = best.occurrences.size();
      std::erase_if(best.occurrences, [&](const Nodes& nodes) { return !is_free(nodes); });
      if (best.occurrences.size() < 2) continue;
      if (best.occurrences.size() < before) {
        candidates_.push(std::move(best));
        continue;
      }
      for (const Nodes& nodes : best.occurrences) {
        for (const size_t node : nodes) free_[node] = false;
      }
      chosen.push_back({std::move(best.occurrences), before});
    }
    return chosen;
  }

 private:
  struct Candidate {
    std::vector<Nodes> occurrences;
    bool is_whole = true;  // it is all that lies between two anchors
    size_t ports = 0;

    // Prefers whole blocks, then the most nodes saved relative to the number of inputs and outputs. Among
    // rotations of one block, the one that ends last wins.
    [[nodiscard]] auto rank() const {
      size_t end = 0;
      for (const Nodes& nodes : occurrences) end = std::max(end, nodes.back());
      const auto saved = static_cast<double>((occurrences.size() - 1) * occurrences[0].size());
      return std::tuple(is_whole, saved / static_cast<double>(ports + 2), end);
    }
    bool operator<(const Candidate& other) const { return rank() < other.rank(); }
  };

  [[nodiscard]] bool is_free(const Nodes& nodes) const {
    return std::ranges::all_of(nodes, [&](size_t node) { return free_[node]; });
  }

  [[nodiscard]] std::string context(size_t node) const {
    std::string text = view_.label(node);
    for (size_t step = 1; step < kFewestNodes; ++step) {
      std::optional<size_t> latest;
      for (const Id value : view_.node(node).needs()) latest = std::max(latest, view_.producer(value));
      if (!latest) break;
      node = *latest;
      text += view_.node(node).op;
    }
    return text;
  }

  // The anchor and its ancestors that come after `earlier`, or nothing if they are too many or not all
  // allowed.
  [[nodiscard]] Nodes between(size_t earlier, size_t anchor) {
    std::set<size_t> nodes = {anchor};
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if (nodes.size() > kMostNodes || !free_[*node]) return {};
      for (const Id value : view_.node(*node).needs()) {
        if (const std::optional<size_t> producer = view_.producer(value); producer && *producer > earlier)
          nodes.insert(*producer);
      }
      ++work_;
    }
    return {nodes.begin(), nodes.end()};
  }

  // The nodes just before the anchor that are like those just before the earlier one.
  Nodes shared_end(size_t earlier, size_t anchor) {
    Nodes nodes = between(earlier, anchor);
    size_t length = 0;
    while (length < std::min(nodes.size(), earlier + 1) &&
           view_.label(nodes[nodes.size() - 1 - length]) == view_.label(earlier - length))
      ++length;
    return length == nodes.size() ? Nodes()
                                  : Nodes(nodes.end() - static_cast<ptrdiff_t>(length), nodes.end());
  }

  [[nodiscard]] std::string labels_of(const Nodes& nodes) const {
    std::string labels;
    for (const size_t node : nodes) labels += view_.label(node);
    return labels;
  }

  // Whether over 60% of the nodes are one block repeated back to back, in which case that block is the real
  // pattern.
  bool is_several_blocks(const Nodes& nodes) {
    for (size_t period = kFewestNodes; period <= nodes.size() / 2; ++period, work_ += nodes.size() / 16) {
      for (size_t i = period, run = 0; i < nodes.size(); ++i) {
        run = view_.label(nodes[i]) == view_.label(nodes[i - period]) ? run + 1 : 0;
        if (run >= period && (run + period) * 10 > nodes.size() * 6) return true;
      }
    }
    return false;
  }

  void add_candidates(const Nodes& anchors) {
    std::unordered_set<std::string> tried;
    for (size_t last = 1; last < anchors.size(); ++last) {
      for (size_t span = 1;
           span <= std::min({last, kMostAnchorsInBlock, anchors.size() / 2}) && work_ < kMostWork; ++span) {
        const Nodes nodes = between(anchors[last - span], anchors[last]);
        if (nodes.size() >= kFewestNodes && tried.insert(labels_of(nodes)).second &&
            !is_several_blocks(nodes))
          add_candidate(nodes, anchors, true);
      }
      const Nodes part = work_ < kMostWork ? shared_end(anchors[last - 1], anchors[last]) : Nodes();
      if (part.size() >= kFewestNodes && tried.insert("part " + labels_of(part)).second)
        add_candidate(part, anchors, false);
    }
  }

  void add_candidate(const Nodes& nodes, const Nodes& anchors, bool is_whole) {
    Candidate candidate{{nodes}, is_whole};
    std::unordered_set<size_t> taken(nodes.begin(), nodes.end());
    for (const size_t anchor : anchors) {
      if (taken.contains(anchor)) continue;
      Nodes other = match(nodes, anchor);
      if (other.empty() || !is_free(other) ||
          std::ranges::any_of(other, [&](size_t node) { return taken.contains(node); }))
        continue;
      taken.insert(other.begin(), other.end());
      candidate.occurrences.push_back(std::move(other));
    }
    if (candidate.occurrences.size() < 2) return;
    const Piece piece(view_, "pattern", nodes);
    candidate.ports = piece.inputs.size() + piece.outputs.size();
    candidates_.push(std::move(candidate));
  }

  // Walks back from both anchors at once. Gives nothing if over a tenth of the nodes differ, or if the two do
  // not take their inputs in the same way.
  Nodes match(const Nodes& pattern, size_t anchor) {
    std::unordered_map<size_t, size_t> twins = {{pattern.back(), anchor}};
    std::unordered_map<Id, Id> inputs;
    std::set<size_t> found;
    size_t misses = 0;
    for (auto node = pattern.rbegin(); node != pattern.rend(); ++node, ++work_) {
      const auto twin = twins.find(*node);
      const std::vector<Id> ours = view_.node(*node).needs();
      const std::vector<Id> theirs =
          twin == twins.end() ? std::vector<Id>() : view_.node(twin->second).needs();
      const bool alike = twin != twins.end() && view_.node(*node).op == view_.node(twin->second).op &&
                         ours.size() == theirs.size();
      const bool same =
          alike && found.insert(twin->second).second && view_.label(*node) == view_.label(twin->second);
      if (!same && ++misses * 10 > pattern.size()) return {};
      for (size_t i = 0; alike && i < ours.size(); ++i) {
        const std::optional<size_t> producer = view_.producer(ours[i]);
        if (producer && std::ranges::binary_search(pattern, *producer)) {
          const std::optional<size_t> other = view_.producer(theirs[i]);
          if (other && twins.emplace(*producer, *other).first->second != *other &&
              ++misses * 10 > pattern.size())
            return {};
        } else if (!view_.is_constant(ours[i]) &&
                   inputs.emplace(ours[i], theirs[i]).first->second != theirs[i]) {
          return {};
        }
      }
    }
    return {found.begin(), found.end()};
  }

  const View& view_;
  std::vector<bool> free_;
  std::priority_queue<Candidate> candidates_;
  size_t work_ = 0;
};

void add_repeats(const View& view, const Nodes& allowed, size_t times, std::vector<Repeat>& repeats) {
  for (Repeat& repeat : Search(view, allowed).choose()) {
    repeat.count *= times;
    if (repeat.occurrences[0].size() > kSearchedAgainAbove)
      add_repeats(view, repeat.occurrences[0], repeat.count, repeats);
    repeats.push_back(std::move(repeat));
  }
}

}  // namespace

std::vector<Repeat> find_repeats(const View& view) {
  Nodes all(view.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Repeat> repeats;
  add_repeats(view, all, 1, repeats);
  return repeats;
}

}  // namespace tools::subgraphs
