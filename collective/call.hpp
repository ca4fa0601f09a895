// The signature of a collective call, which ranks compare to find a mismatch.
#pragma once

#include <cstdint>
#include <string>

#include "datatype/reduction.hpp"
#include "transport/wire_format.hpp"

namespace oriel::collective {

/// Everything on which all ranks must agree. It goes on the wire, and into recovery's logs.
struct Call {
  /// The program's call, which may take several collectives. The numbers are stored.
  enum class Kind : std::uint8_t {
    barrier,
    broadcast,
    allgather,
    allreduce,
    duplicate,
    split,
    split_by_host,
    make_window,
    fence,
    last_fence,
    set_window_options,
    free_window,
    // Not collectives, but the other calls that `DeadlockDetector` can find a rank waiting in.
    send,
    receive,
    signal,
    probe,
    wait_any,
    empty_queue,
    // A rank's last call in a group, which waits for nobody and so need not agree.
    destroy_group,
    leave_job,
  };

  [[nodiscard]] bool is_end() const noexcept { return kind >= Kind::destroy_group; }
  [[nodiscard]] bool agrees_with(const Call& other) const noexcept {
    return is_end() ? other.is_end() : *this == other;
  }
  /// Such as "broadcast of 8 bytes from rank 2".
  [[nodiscard]] std::string describe() const;

  bool operator==(const Call&) const = default;

  Kind kind{};
  datatype::Element element{};
  Reduction reduction{};
  std::uint8_t unused = 0;
  transport::Le32 root{};
  transport::Le64 bytes{};
};
static_assert(sizeof(Call) == 16);

/// A call, and a rank of the group that made it.
struct RankCall {
  Call call;
  transport::Le32 rank{};
};
static_assert(sizeof(RankCall) == 20);

/// Two calls that ranks made at the same place in a group's order of collectives.
struct Mismatch {
  /// Whether one of the ranks left where the other made a call.
  [[nodiscard]] bool has_end() const noexcept { return one.call.is_end() || other.call.is_end(); }
  /// Names both calls, the lower rank's first.
  [[nodiscard]] std::string describe() const;

  RankCall one;
  RankCall other;
};

}  // namespace oriel::collective
