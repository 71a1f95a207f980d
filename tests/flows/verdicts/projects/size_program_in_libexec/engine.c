static const volatile char table[300000] = {1};

int main(int argc, char** argv) { return table[argc] + !argv; }
