#pragma once

namespace tools {

// Removes the cache's least recently used entries until it is within $WHITTLE_CACHE_LIMIT. Those that a
// running command holds stay. Throws Error only if the variable is no size.
void trim_cache();

}  // namespace tools
