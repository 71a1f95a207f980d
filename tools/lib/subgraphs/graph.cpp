#include "subgraphs/graph.hpp"

#include <algorithm>
#include <set>

#include "support/error.hpp"

namespace tools::subgraphs {
namespace {

using Producers = std::vector<std::vector<size_t>>;

// Without recursion, since a chain may be 100,000 nodes long.
std::vector<size_t> depth_first(const Producers& producers, const std::vector<size_t>& roots) {
  enum State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(producers.size(), kNew);
  std::vector<size_t> order;
  std::vector<std::pair<size_t, size_t>> path;
  const auto enter = [&](size_t node) {
    if (states[node] == kOpen) fail("its graph has a cycle");
    if (states[node] == kDone) return;
    states[node] = kOpen;
    path.emplace_back(node, 0);
  };
  for (const size_t root : roots) {
    for (enter(root); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < producers[node].size()) {
        enter(producers[node][next++]);
        continue;
      }
      states[node] = kDone;
      order.push_back(node);
      path.pop_back();
    }
  }
  return order;
}

}  // namespace

Graph::Graph() = default;
Graph::Graph(const Graph& other) = default;
Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(const Graph& other) = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;
Graph::~Graph() = default;

std::vector<Id> Operation::needs() const {
  std::vector<Id> all = inputs;
  std::erase(all, kAbsent);
  all.insert(all.end(), captures.begin(), captures.end());
  return all;
}

int64_t Operation::integer(const std::string& attribute, int64_t otherwise) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found == attributes.end() ? otherwise : found->integer.value_or(otherwise);
}

bool Operation::has_body() const {
  return std::ranges::any_of(attributes,
                             [](const Attribute& attribute) { return attribute.body.has_value(); });
}

bool Operation::is_random() const {
  return op.starts_with("Random") || op == "Bernoulli" || op == "Multinomial" ||
         std::ranges::any_of(attributes, [](const Attribute& attribute) {
           return attribute.body && std::ranges::any_of(attribute.body->nodes, &Operation::is_random);
         });
}

void sort_nodes(Graph& graph) {
  std::unordered_map<Id, size_t> maker;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const Id output : graph.nodes[node].outputs) maker[output] = node;
  }
  maker.erase(kAbsent);
  const auto makers = [&](const std::vector<Id>& values) {
    std::vector<size_t> nodes;
    for (const Id value : values) {
      if (maker.contains(value)) nodes.push_back(maker[value]);
    }
    return nodes;
  };
  Producers producers;
  for (const Operation& node : graph.nodes) producers.push_back(makers(node.needs()));
  std::vector<Id> outputs;
  for (const Graph::Port& port : graph.outputs) outputs.push_back(port.id);
  std::vector<size_t> roots = makers(outputs);

  std::vector<size_t> depths(graph.nodes.size());
  const auto deepest_first = [&](std::vector<size_t>& nodes) {
    std::ranges::stable_sort(nodes, std::greater(), [&](size_t node) { return depths[node]; });
  };
  for (const size_t node : depth_first(producers, roots)) {
    deepest_first(producers[node]);
    depths[node] = producers[node].empty() ? 0 : depths[producers[node][0]] + 1;
  }
  deepest_first(roots);
  std::vector<Operation> sorted;
  for (const size_t node : depth_first(producers, roots)) sorted.push_back(std::move(graph.nodes[node]));
  graph.nodes = std::move(sorted);
}

std::vector<Id> outer_values(const Graph& graph) {
  std::set<Id> known = {kAbsent};
  std::vector<Id> outer;
  const auto use = [&](Id value) {
    if (known.insert(value).second) outer.push_back(value);
  };
  for (const Graph::Port& port : graph.inputs) known.insert(port.id);
  for (const Operation& node : graph.nodes) {
    std::ranges::for_each(node.needs(), use);
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const Graph::Port& port : graph.outputs) use(port.id);
  return outer;
}

}  // namespace tools::subgraphs
