// Which package this is. The id changes with the gates, so it has a file of its own that compiles at once.
#include "whittle/whittle.h"

const char* whittle_package_id() { return WHITTLE_ID; }
