// cc-verify --peer: a package against onnxruntime.
#pragma once

#include "runner/peer.hpp"
#include "runner/workloads.hpp"
#include "verify/check.hpp"

namespace tools {

struct PeerOptions {
  Peer peer;
  std::optional<Package> reference;    // helps to look inside a model
  std::optional<Tolerance> tolerance;  // default: by each output's range and origin
  RunSettings settings;
};

// A model that the peer does not run fails.
Checks verify_against_peer(const Package& package, const std::vector<Workload>& workloads,
                           const PeerOptions& options);

}  // namespace tools
