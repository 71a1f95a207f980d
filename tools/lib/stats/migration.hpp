// Brings the stats of earlier releases up to what is recorded now.
#pragma once

#include "stats/stats.hpp"

namespace tools::stats {

// The first release's runtime recorded only what its passes left of a model. For such stats, this fills
// `unoptimized` with every operator that their passes can have replaced. Other stats stay as they are.
void infer_unoptimized(Stats& stats);

// The first release recorded the paths of models. What is made from its stats gets only their file names.
void forget_folders(Stats& stats);

}  // namespace tools::stats
