// How Oriel reports failure: one list of causes and one exception type.
#pragma once

#include <new>
#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>

#define ORIEL_API __attribute__((visibility("default")))

namespace oriel {

/// Why a call failed. The numbers are fixed; later releases only add to them.
///
/// Whatever needs another rank can give a *peer error*: `peer_lost`, `peer_unreachable`,
/// `link_failed`, `dataplane_lost`, `protocol_violation`, `encryption_mismatch`, or the
/// `out_of_memory` or `cannot_pin` that broke the connection. Under `oriel run --recover`, calls on
/// messages, groups and checkpoints can also give `log_failed` or `diverged`, and `not_recoverable`
/// if two threads receive at once.
///
/// Any call that can fail can give `out_of_memory`. If the heap ran out within the node's engine,
/// the node has failed: from then on whatever needs a connection gives that, and peers see it lost.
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
  encryption_mismatch = 37,
};

/// The category of every `Errc`, which lasts for ever. Its messages give the cause and the usual
/// remedy. Never blocks.
ORIEL_API const std::error_category& error_category() noexcept;

/// Lets an `Errc` convert to a `std::error_code`, and be compared with one. Never blocks.
inline std::error_code make_error_code(Errc cause) noexcept {
  return {static_cast<int>(cause), error_category()};
}

/// The only exception that Oriel throws, even at a limit on memory, threads, descriptors or file
/// size. `what()` names the cause and says what to do. It owns its code and its text, and no call
/// blocks.
class ORIEL_API Error : public std::runtime_error {
 public:
  /// If the heap has no room for the text, it keeps only the code.
  Error(std::error_code code, const std::string& what) noexcept
      : std::runtime_error(copy_if_possible(what)), code_(code) {}

  [[nodiscard]] const std::error_code& code() const noexcept { return code_; }
  [[nodiscard]] const char* what() const noexcept override {
    const char* text = std::runtime_error::what();
    return *text != '\0' ? text : "out of memory for the error's text; its code gives the cause";
  }

 private:
  static std::runtime_error copy_if_possible(const std::string& text) noexcept {
    try {
      return std::runtime_error(text);
    } catch (const std::bad_alloc&) {
      return std::runtime_error("");  // an empty one allocates nothing
    }
  }

  std::error_code code_;
};

}  // namespace oriel

template <>
struct std::is_error_code_enum<oriel::Errc> : std::true_type {};
