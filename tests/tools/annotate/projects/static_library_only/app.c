/* The user's program, which is no part of the CMake project. */
void greet(const char* name);

int main(int argc, char** argv) {
  greet(argc == 2 ? argv[1] : 0);
  return 0;
}
