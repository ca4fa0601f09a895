// All that one rank keeps for one window: its own part, and its view of the others.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <oriel/detail/window_calls.hpp>

#include "pools/mapping.hpp"
#include "rma/sync/pscw_sync.hpp"
#include "rma/target/target_side.hpp"
#include "rma/window.hpp"
#include "transport/relay/relay.hpp"

namespace oriel::rma {

using detail::Flavour;

/// `WindowSetup` fills it in. The calls need the engine.
struct LocalWindow {
  /// Puts checked and complete options into effect.
  void apply(const WindowOptions& chosen) noexcept;
  /// Has the dataplane serve the part, if it is in the dataplane's memory. Call it once the part
  /// has its key, and again when its credit changes.
  void offload() const;
  /// Stops serving this rank's part.
  void withdraw();

  /// For a dynamic window. Gives `already_attached` or `cannot_pin` if it changes nothing.
  Errc attach(std::uint64_t offset, MutableBytes attached);
  /// False if nothing was attached at that offset.
  bool detach(std::uint64_t offset) noexcept;

  // Constant once the window is made.
  TargetSide* target_side = nullptr;
  transport::Relay* relay = nullptr;  ///< Null unless the rank is a dataplane's client.
  Flavour flavour = Flavour::allocated;
  std::size_t element_size = 1;
  pools::Mapping memory;  ///< An allocated part, or the segment with all of this host's parts.
  std::shared_ptr<pools::Mapping> offloaded_memory;  ///< In its place, if a dataplane serves it.

  WindowOptions options;
  std::optional<PscwSync> sync;  ///< With the window's own group. A named window has neither.
  TargetRegion own;
  std::deque<TargetRegion> neighbours;  ///< The other parts that are mapped here.
  Window view;
};

}  // namespace oriel::rma
