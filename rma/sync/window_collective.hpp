// A barrier or an allgather among a window's ranks, as a step to repeat.
#pragma once

#include "collective/group.hpp"
#include "rma/origin/origin_side.hpp"

namespace oriel::rma {

/// One that fails here revokes the group, so that no other rank waits for it.
struct WindowCollective {
  /// Gives `would_block` until it is over. See `CollectiveRunner::advance` for `waiter`.
  Errc step(collective::Group& group, const OriginSide& origin_side, const Window& window,
            match::FrameWaiter* waiter = nullptr) {
    Errc outcome = has_started ? success : group.failure();
    if (!has_started && outcome == success) {
      if (waits_for_epochs && origin_side.is_finishing(&window)) return Errc::would_block;
      outcome = mine.empty() ? group.start_barrier(kind) : group.start_allgather(mine, all, kind);
      has_started = outcome == success;
    }
    if (has_started) outcome = group.advance(waiter);
    if (outcome != success && outcome != Errc::would_block) group.revoke();
    return outcome;
  }

  collective::Call::Kind kind;
  /// Whether it must follow this rank's epochs that are still finishing in the background.
  bool waits_for_epochs = true;
  Bytes mine{};  ///< Empty for a barrier.
  MutableBytes all{};
  bool has_started = false;
};

}  // namespace oriel::rma
