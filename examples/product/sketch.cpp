// Names the shape in a drawing of up to 28 lines of 28 characters, where anything but a space is ink.
//
// usage: sketch MODEL < drawing.txt
#include <algorithm>
#include <array>
#include <iostream>
#include <string>
#include <vector>
#include <whittle/whittle.hpp>

namespace {

constexpr size_t kSide = 28;
constexpr std::array kShapes = {"circle", "square", "triangle", "cross"};

std::vector<float> read_drawing(std::istream& input) {
  std::vector<float> pixels(kSide * kSide);
  std::string line;
  for (size_t y = 0; y < kSide && std::getline(input, line); ++y) {
    for (size_t x = 0; x < std::min(line.size(), kSide); ++x) pixels[(y * kSide) + x] = line[x] > ' ' ? 1 : 0;
  }
  return pixels;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: sketch MODEL < drawing.txt");
  const whittle::Session session(argv[1]);
  const std::vector<whittle::Value> outputs =
      session.run({whittle::Value::tensor(read_drawing(std::cin), {1, 1, kSide, kSide})});
  if (outputs.at(0).size() != kShapes.size()) throw std::runtime_error("the model does not give four scores");
  const auto* scores = outputs[0].data<float>();
  std::cout << kShapes.at(std::max_element(scores, scores + kShapes.size()) - scores) << '\n';
} catch (const std::exception& error) {
  std::cerr << "sketch: " << error.what() << '\n';
  return 1;
}
