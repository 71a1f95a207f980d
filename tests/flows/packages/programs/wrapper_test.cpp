// The C++ wrapper and the xtensor adapter, compiled as a user would. test_cpp_api.py makes the models.
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <whittle/whittle.hpp>
#include <whittle/xtensor.hpp>

namespace whittle {
namespace {

template <typename T>
std::vector<T> elements(const Value& value) {
  return {value.data<T>(), value.data<T>() + value.size()};
}

template <typename Action>
whittle_code code_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return WHITTLE_OK;
}

TEST(Session, DescribesItsPorts) {
  const Session session("subtract.onnx", {"threads=1", "isa=baseline"});
  const std::vector<Port> inputs = session.inputs();
  ASSERT_EQ(inputs.size(), 2U);
  EXPECT_EQ(inputs[0].name, "a");
  EXPECT_EQ(inputs[0].type, WHITTLE_FLOAT32);
  EXPECT_EQ(inputs[0].shape, (Shape{-1, 2}));
  EXPECT_EQ(inputs[0].dim_names, (std::vector<std::string>{"rows", ""}));
  EXPECT_EQ(inputs[1].shape, std::nullopt);
  EXPECT_EQ(session.outputs().at(0).name, "difference");
  EXPECT_EQ(session.input_index("b"), 1U);
  EXPECT_EQ(session.isa(), "baseline");
}

TEST(Session, OverridesInitializersByName) {
  const Session session("offset.onnx");
  const Value x = Value::tensor(std::vector<float>{100}, {1});
  const Value other = Value::tensor(std::vector<float>{50}, {});
  ASSERT_EQ(session.overridable().size(), 2U);
  EXPECT_EQ(session.overridable()[1].name, "b");
  EXPECT_EQ(elements<float>(session.run({x}, {{"b", other}}).at(0)), std::vector<float>{151});
  EXPECT_EQ(elements<float>(session.run({x}, {}).at(0)), std::vector<float>{121});
  EXPECT_EQ(code_of([&] { session.run({x}, {{"x", other}}); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([&] { session.run({x, other}); }), WHITTLE_INVALID_ARGUMENT);
}

TEST(Session, OutputsOutliveTheSessionTheModelAndTheInputs) {
  const auto compute = [] {
    std::ifstream file("subtract.onnx", std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    const std::vector<float> borrowed = {5, 7};
    const Value owned = Value::tensor(std::vector<float>{1}, {});
    return Session::from_memory(bytes.data(), bytes.size()).run({Value::tensor(borrowed, {1, 2}), owned});
  };
  const Value difference = compute().at(0);
  EXPECT_EQ(difference.shape(), (Shape{1, 2}));
  EXPECT_EQ(elements<float>(difference), (std::vector<float>{4, 6}));
}

TEST(Session, StringsSequencesAndOptionals) {
  const Value numbers = Value::sequence(WHITTLE_INT64, {Value::tensor(std::vector<int64_t>{1, 2}, {2})});
  std::vector<Value> outputs =
      Session("echo.onnx").run({Value::strings({"a", "über"}, {2}), numbers, Value()});
  const whittle_string text = outputs.at(0).data<whittle_string>()[1];
  EXPECT_EQ(std::string(text.data, text.size), "über");
  EXPECT_FALSE(outputs.at(2).has_value());
  EXPECT_EQ(code_of([&] { outputs[2].size(); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([&] { outputs[1].shape(); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([&] { outputs[1].item(1); }), WHITTLE_INVALID_ARGUMENT);

  const Value item = outputs.at(1).item(0);
  outputs.clear();
  EXPECT_EQ(elements<int64_t>(item), (std::vector<int64_t>{1, 2}));
}

TEST(Session, Maps) {
  const Session session("maps.onnx");
  EXPECT_EQ(session.inputs().at(0).kind, WHITTLE_MAP);
  EXPECT_EQ(session.inputs().at(0).key_type, WHITTLE_STRING);
  EXPECT_EQ(session.outputs().at(0).kind, WHITTLE_MAP_SEQUENCE);
  const std::map<std::string, float> entries = {{"b", 2}, {"unknown", 5}};
  const Value input = Value::map(entries);
  EXPECT_EQ((input.to_map<std::string, float>()), entries);

  const Value output = session.run({input}).at(0);
  EXPECT_EQ(output.size(), 1U);
  EXPECT_EQ((output.to_map<int64_t, float>(0)), (std::map<int64_t, float>{{3, 2}, {7, 0}}));
  EXPECT_EQ(elements<int64_t>(output.keys()), (std::vector<int64_t>{3, 7}));
  EXPECT_EQ(output.values().shape(), (Shape{1, 2}));
  EXPECT_EQ(code_of([&] { output.to_map<int64_t, float>(1); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([&] { output.item(0); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([&] { output.keys().keys(); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([&] { Value::map(input.values(), input.keys()); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([&] { session.run({output}); }), WHITTLE_INVALID_ARGUMENT);
  const Value pair = Value::sequence(WHITTLE_FLOAT32, {input.values(), input.values()});
  EXPECT_EQ(code_of([&] { session.run({pair}); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([&] { Session("subtract.onnx").run({input, input}); }), WHITTLE_INVALID_ARGUMENT);
}

TEST(Session, ErrorsAreExceptions) {
  const std::vector<float> pair = {1, 2};
  EXPECT_EQ(code_of([] { return Session("missing.onnx"); }), WHITTLE_IO_ERROR);
  EXPECT_EQ(code_of([] { Session("subtract.onnx").run({}); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([] { Session("subtract.onnx").input_index("c"); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([&] { Value::tensor(pair, {3}); }), WHITTLE_INVALID_ARGUMENT);
  EXPECT_EQ(code_of([&] { Value::tensor(pair, {2}).data<int32_t>(); }), WHITTLE_INVALID_ARGUMENT);
}

TEST(Xtensor, AnyLayoutAndExpressionGoesInAndAViewComesOut) {
  const xt::xarray<float, xt::layout_type::column_major> a = {{1, 2}, {3, 4}, {5, 6}};
  const Value output = Session("subtract.onnx").run({from_xtensor(a), from_xtensor(a * 3.0F)}).at(0);
  EXPECT_EQ(elements<float>(output), (std::vector<float>{-2, -4, -6, -8, -10, -12}));
  EXPECT_TRUE(as_xtensor<float>(output) == a * -2.0F);
  EXPECT_EQ(as_xtensor<float>(output).data(), output.data<float>());
}

}  // namespace
}  // namespace whittle
