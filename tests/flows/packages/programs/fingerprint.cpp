// Runs a model on fixed inputs, and prints the instruction set and a hash of each output.
#include <cstdio>
#include <functional>
#include <numeric>
#include <whittle/whittle.hpp>

namespace {

whittle::Value input_for(const whittle::Port& port) {
  whittle::Shape shape = port.shape.value();
  std::replace(shape.begin(), shape.end(), int64_t{-1}, int64_t{3});
  const size_t count = std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>());
  if (port.type == WHITTLE_INT64) return whittle::Value::tensor(std::vector<int64_t>(count, 1), shape);
  std::vector<float> elements(count);
  for (size_t i = 0; i < count; ++i) elements[i] = static_cast<float>(i % 61) / 64;
  return whittle::Value::tensor(std::move(elements), shape);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  try {
    const whittle::Session session(argv[1]);
    std::vector<whittle::Value> inputs;
    for (const whittle::Port& port : session.inputs()) inputs.push_back(input_for(port));
    std::printf("%s", std::string(session.isa()).c_str());
    for (const whittle::Value& output : session.run(inputs)) {
      const std::string_view bytes(static_cast<const char*>(output.raw_data()), output.byte_size());
      std::printf(" %zx", std::hash<std::string_view>()(bytes));
    }
    return 0;
  } catch (const whittle::Error& error) {
    std::fprintf(stderr, "error %d: %s\n", error.code(), error.what());
    return 1;
  }
}
