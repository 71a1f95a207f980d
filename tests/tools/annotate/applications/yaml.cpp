// Formats a YAML file.
#include <yaml-cpp/yaml.h>

#include <iostream>

int main(int /*argc*/, char** argv) {
  try {
    std::cout << YAML::Dump(YAML::LoadFile(argv[1])) << '\n';
  } catch (const YAML::Exception& error) {
    std::cout << error.what() << '\n';
  }
}
