// Epochs on the simulated network, begun and ended as the API does it.
#pragma once

#include "rma/origin/epoch.hpp"
#include "tests/simulation/network.hpp"

namespace oriel::simulation {

/// Every rank's part, as one rank sees them.
inline rma::Window window_of(Network& network, int ranks) {
  rma::Window window;
  for (Rank rank = 0; rank < ranks; ++rank) {
    window.parts.push_back({rank, network[rank].region.key, network[rank].window.size()});
  }
  return window;
}

/// One thread's epochs on one window, one after another. Nothing here runs the network.
class Origin {
 public:
  /// `same_thread` is that thread's other epoch, if it has one.
  Origin(Network& network, Rank rank, const rma::Window& window,
         const Origin* same_thread = nullptr)
      : Origin(network[rank].endpoint().origin_side, window, same_thread) {}
  Origin(rma::OriginSide& side, const rma::Window& window, const Origin* same_thread = nullptr)
      : window_(window), thread_(same_thread != nullptr ? same_thread : this) {
    epoch_.prepare(side, window.parts.size());
  }

  void begin(rma::LockKind kind) { epoch_.begin(window_, kind); }
  /// Whether the lock has been asked for.
  bool ask(Rank target) { return epoch_.touch(target, thread_) == success; }
  /// Whether it is held.
  bool hold(Rank target) { return ask(target) && access(target).granted() == success; }
  rma::OriginEpoch& access(Rank target) { return *epoch_.origin_epoch_at(target); }

  /// Ends the epoch without waiting.
  void abandon() {
    epoch_.unlock();
    epoch_.give_up();
    epoch_.end();
  }

 private:
  const rma::Window& window_;
  const void* thread_;
  rma::Epoch epoch_;
};

}  // namespace oriel::simulation
