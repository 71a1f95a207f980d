#include "words.h"

static const char manual[20000] = "give a name";
void words_help(void) { words_line(manual); }
void words_greet(const char* name) { words_line(name); }
