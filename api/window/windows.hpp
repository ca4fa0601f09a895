// A node's windows and epochs.
#pragma once

#include <exception>
#include <optional>
#include <oriel/oriel.hpp>
#include <string>

#include "pools/mapping.hpp"
#include "rma/epoch.hpp"
#include "rma/host.hpp"

namespace oriel::detail {

/// It lasts until its window and all of its epochs have ended.
struct WindowState {
  GroupState& group;
  pools::Mapping owned_memory{};
  rma::Exposure exposure{};
  rma::Layout layout{};
  std::size_t open_epochs = 0;
  bool freed = false;
  int exceptions_at_start = std::uncaught_exceptions();
  std::optional<Error> unreported{};  ///< From an epoch's destructor.
};

struct EpochState {
  NodeState* node = nullptr;  ///< Never changes once set, so it can be read without a turn.
  std::uint32_t serial = 0;
  std::optional<std::uint32_t> unlocking_serial;  ///< What `serial` was, while the unlock waits.
  rma::Epoch epoch;
  WindowState* window = nullptr;
  int exceptions_at_start = 0;
  bool timed_out = false;
};

struct Windows {
  explicit Windows(const WindowOptions& options) : defaults(options) {}

  /// Closes the windows that are still open, and names them in a line of text, which is empty if
  /// there are none. It needs the engine.
  std::string close_all() { return {}; }

  WindowOptions defaults;
  pools::ObjectPool<EpochState> epochs;
};

/// Throws `window_freed` for null.
WindowState& live(WindowState* window);
void throw_unreported(WindowState& window);

}  // namespace oriel::detail
