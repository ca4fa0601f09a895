// What a rank needs of the launcher that started it, whichever protocol that speaks.
#pragma once

#include <cstdint>
#include <optional>
#include <oriel/types.hpp>
#include <string>

#include "base/basics.hpp"

namespace oriel::dataplane {

/// A process has one, until it exits. One thread at a time calls it.
class LauncherClient {
 public:
  virtual ~LauncherClient() = default;

  [[nodiscard]] virtual Rank rank() const = 0;
  /// 0 if the launcher gives none.
  [[nodiscard]] virtual std::uint32_t size() const = 0;
  /// The launcher's own for this job, on this host, if it makes one.
  [[nodiscard]] virtual std::optional<std::string> directory() const = 0;

  /// Says that this process means to make a node. Throws `bad_option` if it may not.
  virtual void begin_joining() {}
  /// Publishes this rank's line and waits in a barrier of all ranks, at most until `deadline`.
  /// Any failure is left for `await_barrier` to throw.
  virtual void publish(std::uint64_t meeting, const std::string& line, Time deadline) = 0;
  /// Waits for the end of the last barrier entered. Throws `peer_unreachable` or `bad_option`.
  virtual void await_barrier(Time deadline) = 0;
  /// What a rank published before that barrier. Throws as `await_barrier` does.
  virtual std::optional<std::string> line_of(std::uint64_t meeting, Rank rank) = 0;
};

}  // namespace oriel::dataplane
