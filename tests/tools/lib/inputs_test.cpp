#include <algorithm>
#include <set>

#include "error_message.hpp"
#include "inputs/generate.hpp"
#include "values/element_type.hpp"

namespace tools {
namespace {

using Dims = std::vector<Dimension>;

Dimension named(const char* name) { return {kUnknownSize, name}; }

Port port(const char* name, whittle_type type, Dims dims) {
  return {.name = name, .type = type, .dims = std::move(dims)};
}

Model model_with(std::vector<Port> inputs, std::vector<Node> nodes = {}) {
  Model model;
  model.inputs = std::move(inputs);
  model.nodes = std::move(nodes);
  return model;
}

InputShapes first_guess(const Model& model, const std::vector<std::string>& fixed = {}) {
  return guess_shapes(model, find_usage(model), parse_fixed_shapes(fixed)).at(0);
}

Values generate(const Model& model) { return generate_inputs(model, find_usage(model), first_guess(model)); }

std::vector<double> numbers(const Value& value) {
  std::vector<double> result;
  for (size_t i = 0; i < number_count(value.tensors.at(0)); ++i) {
    result.push_back(static_cast<double>(number_at(value.tensors[0], i)));
  }
  return result;
}

std::set<double> distinct(const Value& value) {
  const std::vector<double> all = numbers(value);
  return {all.begin(), all.end()};
}

TEST(Generate, IndicesCoverTheSmallestTableThatTheyReach) {
  Model model = model_with({port("ids", WHITTLE_INT64, {{500}})},
                           {{"Gather", {"large", "ids"}, {"a"}},
                            {"Reshape", {"ids", "shape"}, {"flat"}},
                            {"Add", {"two", "flat"}, {"shifted"}},
                            {"DequantizeLinear", {"quantized", "scale"}, {"small"}},
                            {"Gather", {"small", "shifted"}, {"b"}, {{"axis", -1}}}});
  model.shapes = {{"large", {1000, 8}}, {"quantized", {100, 7}}};
  model.scalars = {{"two", 2}};
  EXPECT_EQ(distinct(generate(model)[0]), (std::set<double>{0, 1, 2, 3, 4}));
}

TEST(Generate, MasksPositionsLengthsAndRoots) {
  const Values values = generate(model_with(
      {port("Attention_Mask", WHITTLE_INT64, {{1}, {8}}), port("position_ids", WHITTLE_INT32, {{2}, {3}}),
       port("x", WHITTLE_FLOAT32, {named("steps"), {4}}), port("x_lengths", WHITTLE_INT64, {named("n")})},
      {{"Sqrt", {"x"}, {"y"}}}));
  EXPECT_EQ(numbers(values[0]), (std::vector<double>{1, 1, 1, 1, 1, 1, 0, 0}));
  EXPECT_EQ(numbers(values[1]), (std::vector<double>{0, 1, 2, 0, 1, 2}));
  EXPECT_GT(*distinct(values[2]).begin(), 0);
  EXPECT_EQ(numbers(values[3]), std::vector<double>{static_cast<double>(values[2].tensors[0].shape[0])});
}

TEST(Generate, EveryTypeIsVariedFiniteAndRepeatable) {
  for (int number = WHITTLE_FLOAT32; number <= WHITTLE_INT2; ++number) {
    const ElementType& type = element_type_numbered(number);
    SCOPED_TRACE(type.name);
    const Model model = model_with({port("a", type.type, {{64}}), port("b", type.type, {{64}})});
    const Values values = generate(model);
    EXPECT_EQ(values, generate(model));
    EXPECT_NE(values[0].tensors, values[1].tensors);
    EXPECT_EQ(values[0].tensors[0].bytes.size(), 64 * type.size());
    if (type.family == Family::kString) continue;
    EXPECT_GE(distinct(values[0]).size(), 2U);
    EXPECT_TRUE(std::ranges::all_of(numbers(values[0]), [](double x) { return x >= -128 && x <= 255; }));
  }
}

TEST(Generate, AGraphWithACycleEnds) {
  const Model model =
      model_with({port("x", WHITTLE_INT64, {{1}})},
                 {{"Concat", {"x", "b"}, {"a"}}, {"Identity", {"a"}, {"b"}}, {"Gather", {"b", "x"}, {"y"}}});
  EXPECT_EQ(find_usage(model)[0].role, Role::kIndex);
}

TEST(Shapes, PicturesAndSound) {
  Model model = model_with(
      {port("gray", WHITTLE_FLOAT32, {{}, {}, {}, {}}), port("nhwc", WHITTLE_UINT8, {{}, {}, {}, {3}}),
       port("waveform", WHITTLE_FLOAT32, {named("batch"), named("n")})},
      {{"Conv", {"gray", "weights"}, {"y"}}});
  model.shapes = {{"weights", {8, 1, 3, 3}}};
  EXPECT_EQ(first_guess(model), (InputShapes{{1, 1, 224, 224}, {1, 224, 224, 3}, {1, 16000}}));
}

TEST(Shapes, AJoinedInputFitsItsNeighbour) {
  Model model = model_with({port("more", WHITTLE_FLOAT32, {{}, {}})},
                           {{"Concat", {"more", "rows"}, {"y"}, {{"axis", -2}}}});
  model.shapes = {{"rows", {2, 4}}};
  EXPECT_EQ(first_guess(model), (InputShapes{{1, 4}}));
}

TEST(Shapes, AFixedShapeSetsEveryDimensionOfTheSameName) {
  const Dims text = {named("batch"), named("tokens")};
  const Model model = model_with({port("mask", WHITTLE_INT64, text), port("ids", WHITTLE_INT64, text),
                                  port("next", WHITTLE_INT64, {named("tokens + 1")})});
  EXPECT_EQ(first_guess(model, {"ids=3x7"}), (InputShapes{{3, 7}, {3, 7}, {8}}));
}

TEST(Shapes, AMaskCoversCachedAndNewTokens) {
  const Model model = model_with({port("mask", WHITTLE_INT64, {{1}, named("total")}),
                                  port("ids", WHITTLE_INT64, {{1}, named("new")}),
                                  port("past.0.key", WHITTLE_FLOAT32, {{1}, {12}, named("seen"), {64}})});
  for (const InputShapes& shapes : guess_shapes(model, find_usage(model), {})) {
    EXPECT_EQ(shapes[0][1], shapes[1][1] + shapes[2][2]);
  }
}

TEST(Shapes, AFourDimensionalAttentionMaskIsNoPicture) {
  const Model model = model_with(
      {port("attention_mask", WHITTLE_FLOAT32, {{}, {}, {}, {}}), port("ids", WHITTLE_INT64, {{}, {}})});
  EXPECT_EQ(first_guess(model), (InputShapes{{1, 1, 24, 24}, {1, 24}}));
}

TEST(Shapes, LaterGuessesAreSmall) {
  const Model model = model_with({port("x", WHITTLE_FLOAT32, {{1}, {1024}, {}, {}})});
  EXPECT_EQ(guess_shapes(model, find_usage(model), {}),
            (std::vector<InputShapes>{{{1, 1024, 224, 224}}, {{1, 1024, 32, 32}}, {{1, 1024, 1, 1}}}));
}

TEST(Shapes, AStaticModelHasOneGuess) {
  const Model model = model_with({port("x", WHITTLE_FLOAT32, {{2}, {0}})});
  EXPECT_EQ(guess_shapes(model, find_usage(model), {}), (std::vector<InputShapes>{{{2, 0}}}));
}

TEST(Shapes, BadOnesAreRefusedWithTheCause) {
  const Model model = model_with({port("x", WHITTLE_FLOAT32, {named("n"), {3}})});
  const auto fixing = [&](const char* shape) { return [&model, shape] { first_guess(model, {shape}); }; };
  EXPECT_TRUE(fails_with("the model declares [n,3]", fixing("x=1x4")));
  EXPECT_TRUE(fails_with("the model declares [n,3]", fixing("x=3")));
  EXPECT_TRUE(fails_with("'-1' is not a size", fixing("x=-1x3")));
  EXPECT_TRUE(fails_with("'1,3' is not a size", fixing("x=1,3")));
  EXPECT_TRUE(fails_with("needs NAME=", fixing("1x3")));
  EXPECT_TRUE(fails_with("too large", fixing("x=9999999999x9999999999")));
}

}  // namespace
}  // namespace tools
