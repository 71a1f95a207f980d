// cc-verify --peer: compares a package with the peer, an independent runtime (onnxruntime).
#pragma once

#include "runner/peer.hpp"
#include "runner/workloads.hpp"
#include "verify/check.hpp"

namespace tools {

struct PeerOptions {
  Peer peer;
  std::optional<Package> reference;  // a full build, for reading inner values that the package cannot output
  std::optional<Tolerance> tolerance;  // default: by each output's range and origin
  RunSettings settings;
};

// If the peer cannot run a model, that model's check fails.
Checks verify_against_peer(const Package& package, const std::vector<Workload>& workloads,
                           const PeerOptions& options);

}  // namespace tools
