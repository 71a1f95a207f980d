#include "subgraphs/extract.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <protozero/exception.hpp>
#include <utility>

#include "inputs/generate.hpp"
#include "subgraphs/fusions.hpp"
#include "subgraphs/graph_reader.hpp"
#include "subgraphs/repeats.hpp"
#include "support/error.hpp"

namespace tools::subgraphs {
namespace {

// How many pieces of a group to try. Whether a pass applies may depend on sizes, which a piece's identity
// leaves out.
constexpr size_t kMostTries = 3;

// The inputs with each unknown size doubled, or only the first of each.
InputShapes doubled(const Model& outline, const Values& inputs, bool only_first) {
  InputShapes shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape& shape = shapes.emplace_back(inputs[i].tensors.empty() ? Shape() : inputs[i].tensors[0].shape);
    const auto& dims = outline.inputs[i].dims;
    for (size_t axis = 0;
         dims && axis < std::min(dims->size(), only_first ? std::min<size_t>(1, shape.size()) : shape.size());
         ++axis) {
      if ((*dims)[axis].size == kUnknownSize) shape[axis] *= 2;
    }
  }
  return shapes;
}

bool has_fixed_shapes(const Model& outline) {
  return std::ranges::all_of(outline.inputs, [](const Port& port) {
    return port.dims && std::ranges::count(*port.dims, kUnknownSize, &Dimension::size) == 0;
  });
}

// Runs the model, and says whether it ran. The set names the inputs that have the user's values.
using Attempt = std::function<bool(const Values& inputs, const std::set<Id>& given)>;

// Made-up values in the shapes of the user's. Empty if an input's type gives nothing to make them from.
Values lookalikes(const Model& outline, const std::vector<Usage>& usages, const Values& inputs) {
  InputShapes shapes;
  for (const Value& value : inputs)
    shapes.push_back(value.tensors.empty() ? Shape() : value.tensors[0].shape);
  try {
    return generate_inputs(outline, usages, shapes);
  } catch (const Error&) {
    return {};
  }
}

// Facts from a run end up in the suite, so the run uses made-up inputs wherever possible. It gets only those
// of the user's values that the model fails without, such as a shape to reshape to.
bool run_with_fewest_given(const Graph& graph, Values inputs, const Values& made_up, const Attempt& attempt) {
  if (!made_up.empty() && attempt(made_up, {})) return true;
  std::set<Id> given;
  for (const Graph::Port& port : graph.inputs) given.insert(port.id);
  if (!attempt(inputs, given)) return false;
  for (size_t i = 0; i < std::min(made_up.size(), graph.inputs.size()); ++i) {
    Value real = std::exchange(inputs[i], made_up[i]);
    given.erase(graph.inputs[i].id);
    if (attempt(inputs, given)) continue;
    inputs[i] = std::move(real);
    given.insert(graph.inputs[i].id);
  }
  return true;
}

void observe(const Model& outline, Settings& settings, Subject& subject) {
  const std::vector<Usage> usages = find_usage(outline);
  std::string first_error;
  const auto attempt = [&](const Values& inputs, Facts& facts, const std::set<Id>& given = {}) {
    try {
      facts = probe(subject.model, inputs, given, settings.full, settings.keep_weights);
      return true;
    } catch (const Error& error) {
      if (first_error.empty() || !given.empty()) first_error = error.what();
      return false;
    }
  };
  Values inputs;
  bool ran = false;
  const auto file = std::ranges::find_if(
      settings.input_files, [&](const InputFile& candidate) { return candidate.serves(outline); });
  if (file != settings.input_files.end()) {
    inputs = file->inputs_for(outline);
    inputs.resize(outline.inputs.size());  // in a piece, an overridable initializer keeps its default
    ran = run_with_fewest_given(subject.model.graph, inputs, lookalikes(outline, usages, inputs),
                                [&](const Values& values, const std::set<Id>& given) {
                                  return attempt(values, subject.facts, given);
                                });
  } else {
    ran = std::ranges::any_of(guess_shapes(outline, usages, settings.shapes), [&](const InputShapes& shapes) {
      inputs = generate_inputs(outline, usages, shapes);
      return attempt(inputs, subject.facts);
    });
  }
  if (!ran) throw Error(first_error);
  for (const bool only_first : {false, true}) {
    if (has_fixed_shapes(outline) ||
        attempt(generate_inputs(outline, usages, doubled(outline, inputs, only_first)), subject.larger))
      break;
  }
}

// The pieces of one model that one case stands for.
struct Group {
  std::vector<Piece> pieces;
  std::array<size_t, 2> counts{};  // as written, and folded
  std::vector<std::string> passes;
};

class Extractor {
 public:
  Extractor(const Subject& subject, bool is_static, const Settings& settings, Suite& suite)
      : settings_(settings), suite_(suite) {
    add_graph(subject, subject.model.graph, false);
    if (is_static) add_graph(subject, subject.model.graph, true);
    std::ranges::stable_sort(candidates_, {}, [](const Candidate& candidate) {
      return std::tie(candidate.folded, candidate.pieces[0].identity.hash);
    });
    for (Candidate& candidate : candidates_) {
      Group& group = groups_[suite.place(candidate.pieces[0].identity)];
      std::ranges::move(candidate.pieces, std::back_inserter(group.pieces));
      group.counts.at(candidate.folded ? 1 : 0) += candidate.count;
      group.passes = candidate.passes;
    }
  }

  Extraction write(Source source) {
    for (auto& [place, group] : groups_) {
      source.count = std::ranges::max(group.counts);
      source.weight =
          static_cast<double>(source.count * group.pieces[0].nodes.size()) / static_cast<double>(node_count_);
      if (suite_.has(place)) {
        suite_.extend(place, source, group.pieces);
      } else if (const std::optional<MadeCase> made = make(group)) {
        suite_.add(place, *made, group.passes, source, group.pieces);
        ++result_.added;
      }
      result_.cases += suite_.has(place) ? 1 : 0;
    }
    return result_;
  }

 private:
  struct Candidate {
    std::vector<Piece> pieces;
    size_t count;
    bool folded;
    std::vector<std::string> passes{};
  };

  void add_graph(const Subject& subject, const Graph& graph, bool folded) {
    const View& view = views_.emplace_back(subject, graph, folded);
    if (!folded) node_count_ += view.size();
    for (size_t node = 0; node < view.size(); ++node) {
      candidates_.push_back({{Piece(view, "operator", {node})}, 1, folded});
      for (const Attribute& attribute : view.node(node).attributes) {
        // Shapes in a body may change from round to round, so nothing there is folded.
        if (attribute.body && !folded) add_graph(subject, *attribute.body, false);
      }
    }
    for (const Fusable& group : find_fusable(view))
      candidates_.push_back({{Piece(view, "fused", group.nodes)}, 1, folded, group.passes});
    for (const Repeat& repeat : find_repeats(view)) {
      candidates_.push_back({{}, repeat.count, folded});
      for (const Nodes& nodes : repeat.occurrences)
        candidates_.back().pieces.emplace_back(view, "pattern", nodes);
    }
  }

  // Makes a case from the first piece that works, and moves that piece to the front.
  std::optional<MadeCase> make(Group& group) {
    std::string problem;
    for (size_t i = 0; i < std::min(group.pieces.size(), kMostTries); ++i) {
      std::swap(group.pieces[0], group.pieces[i]);
      try {
        MadeCase made = make_case(group.pieces[0], settings_.full, settings_.keep_weights);
        if (group.passes.empty()) return made;
        const std::set<std::string> changes = passes_that_change(made.model);
        const auto is_idle = [&](const std::string& pass) { return !changes.contains(pass); };
        if (std::ranges::all_of(group.passes, is_idle)) continue;
        std::erase_if(group.passes, is_idle);
        return made;
      } catch (const Error& error) {
        problem = error.what();
      }
    }
    const Piece& piece = group.pieces[0];
    if (!problem.empty())
      result_.skipped.push_back(
          fmt::format("{} {}: {}", piece.identity.extractor, piece.view->node(piece.nodes[0]).op, problem));
    return std::nullopt;
  }

  const Settings& settings_;
  Suite& suite_;
  std::deque<View> views_;
  std::vector<Candidate> candidates_;
  std::map<size_t, Group> groups_;
  size_t node_count_ = 0;
  Extraction result_;
};

}  // namespace

Extraction extract(const fs::path& model, const Source& source, Settings& settings, Suite& suite) {
  std::optional<MappedFile> file;
  Subject subject;
  std::optional<Extractor> extractor;
  try {
    const Model outline = read_model(model);
    subject.model = read_full_model(file.emplace(model).bytes(), model);
    observe(outline, settings, subject);
    extractor.emplace(subject, has_fixed_shapes(outline), settings, suite);
  } catch (const protozero::exception&) {
    return {.error = "it is not an ONNX model, or it is cut short"};
  } catch (const std::exception& error) {
    return {.error = error.what()};
  }
  return extractor->write(source);
}

}  // namespace tools::subgraphs
