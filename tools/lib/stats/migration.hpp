// Brings the stats of earlier releases up to what is recorded now.
#pragma once

#include "stats/stats.hpp"

namespace tools::stats {

// Stats from the first release list only the gates needed after optimization. For such stats, this fills
// `unoptimized` with every operator that their passes may have replaced. Other stats stay as they are.
void infer_unoptimized(Stats& stats);

// The runtime of the first release always kept some code that has a gate now, so its stats get those gates.
// Call this before infer_unoptimized(), since such stats are known by their lack of `unoptimized`.
void add_newer_features(Stats& stats);

// Stats do not say which gates existed when they were recorded. Those of other sources of the runtime
// therefore get the gates of code that an earlier version always kept, and that their models may rely on.
void add_later_gates(Stats& stats);

// Reduces model paths, which stats from the first release hold in full, to file names.
void forget_folders(Stats& stats);

}  // namespace tools::stats
