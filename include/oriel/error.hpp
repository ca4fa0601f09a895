// How Oriel reports failure: one list of causes and one exception type.
#pragma once

#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>

#define ORIEL_API __attribute__((visibility("default")))

namespace oriel {

/// Why a call failed. The numbers are fixed; later releases only add to them.
///
/// Whatever needs another rank can give a *peer error*: `peer_lost`, `peer_unreachable`,
/// `link_failed`, `dataplane_lost`, `protocol_violation`, or the `out_of_memory` or `cannot_pin`
/// that broke the connection. Under `oriel run --recover`, calls on messages, groups and
/// checkpoints can also give `log_failed` or `diverged`, and `not_recoverable` if two threads
/// receive at once.
enum class Errc : int {
  would_block = 1,
  timed_out = 2,
  invalid_argument = 3,
  invalid_rank = 4,
  out_of_range = 5,
  truncated = 6,
  too_large = 7,
  unsupported_reduction = 8,
  no_epoch = 9,
  window_freed = 10,
  out_of_memory = 11,
  bad_option = 12,
  wire_unavailable = 13,
  permission_denied = 14,
  peer_unreachable = 15,
  peer_lost = 16,
  protocol_violation = 17,
  group_broken = 18,
  not_locked = 19,
  epoch_open = 20,
  locks_disabled = 21,
  not_attached = 22,
  already_attached = 23,
  wrong_flavour = 24,
  windows_left = 25,
  cannot_pin = 26,
  link_failed = 27,
  dataplane_lost = 28,
  too_many_clients = 29,
  wrong_key = 30,
  unknown_name = 31,
  read_only = 32,
  owner_died = 33,
  log_failed = 34,
  diverged = 35,
  not_recoverable = 36,
};

/// The category of every `Errc`, which lasts for ever. Its messages give the cause and the usual
/// remedy. Never blocks.
ORIEL_API const std::error_category& error_category() noexcept;

/// Lets an `Errc` convert to a `std::error_code`, and be compared with one. Never blocks.
inline std::error_code make_error_code(Errc cause) noexcept {
  return {static_cast<int>(cause), error_category()};
}

/// The only exception that Oriel throws, short of a heap too full even for its bookkeeping.
/// `what()` names the cause and says what to do. It owns its code and its text, and no call blocks.
class ORIEL_API Error : public std::runtime_error {
 public:
  Error(std::error_code code, const std::string& what) : std::runtime_error(what), code_(code) {}

  [[nodiscard]] const std::error_code& code() const noexcept { return code_; }

 private:
  std::error_code code_;
};

}  // namespace oriel

template <>
struct std::is_error_code_enum<oriel::Errc> : std::true_type {};
