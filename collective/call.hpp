// The signature of a collective call, which ranks compare to find a mismatch.
#pragma once

#include <bit>
#include <cstdint>
#include <oriel/detail/collective.hpp>
#include <string>

#include "datatype/reduction.hpp"
#include "transport/wire_format.hpp"

namespace oriel::collective {

using Arguments = detail::Collective;

constexpr std::uint8_t number_of(Arguments::Kind kind) noexcept {
  return static_cast<std::uint8_t>(kind);
}

/// Everything on which all ranks must agree. It goes on the wire, and into recovery's logs.
struct Call {
  /// The program's call, which may take several collectives. The numbers are stored.
  enum class Kind : std::uint8_t {
    barrier = number_of(Arguments::Kind::barrier),
    broadcast = number_of(Arguments::Kind::broadcast),
    allgather = number_of(Arguments::Kind::allgather),
    allreduce = number_of(Arguments::Kind::allreduce),
    reduce = number_of(Arguments::Kind::reduce),
    gather = number_of(Arguments::Kind::gather),
    scatter = number_of(Arguments::Kind::scatter),
    alltoall = number_of(Arguments::Kind::alltoall),
    reduce_scatter = number_of(Arguments::Kind::reduce_scatter),
    scan = number_of(Arguments::Kind::scan),
    exclusive_scan = number_of(Arguments::Kind::exclusive_scan),
    duplicate,
    split,
    split_by_host,
    make_window,
    fence,
    last_fence,
    set_window_options,
    free_window,
    // One block of an `alltoallv`, as its sender and its receiver see it. `root` is the other.
    block_to,
    block_from,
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

  static Call of(const Arguments& arguments) noexcept;

  [[nodiscard]] bool is_end() const noexcept { return kind >= Kind::destroy_group; }
  [[nodiscard]] bool agrees_with(const Call& other) const noexcept {
    return is_end() ? other.is_end() : *this == other;
  }
  /// Such as "broadcast" or "gatherv".
  [[nodiscard]] std::string name() const;
  /// Such as "broadcast of 8 bytes from rank 2".
  [[nodiscard]] std::string describe() const;

  bool operator==(const Call&) const = default;

  Kind kind{};
  datatype::Element element{};
  Reduction reduction{};
  std::uint8_t has_counts = 0;
  transport::Le32 root{};
  transport::Le64 bytes{};             ///< Of a block, or with counts, of all blocks.
  transport::Le32 own_element_size{};  ///< 0 unless the reduction is the program's own.
  transport::Le32 counts_hash{};
};
static_assert(sizeof(Call) == 24);

/// Adds a word to a hash. That goes on the wire, so it cannot be a library's, which may change with
/// its version.
constexpr std::uint64_t add_to_hash(std::uint64_t hash, std::uint64_t word) noexcept {
  constexpr std::uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;
  return (std::rotl(hash, 29) + word + 1) * golden_ratio;
}

/// A call, and a rank of the group that made it.
struct RankCall {
  Call call;
  transport::Le32 rank{};
};
static_assert(sizeof(RankCall) == 28);

/// Two calls that ranks made at the same place in a group's order of collectives.
struct Mismatch {
  [[nodiscard]] bool differs() const noexcept { return one.call != other.call; }
  /// Whether one of the ranks left where the other made a call.
  [[nodiscard]] bool has_end() const noexcept { return one.call.is_end() || other.call.is_end(); }
  /// Names both calls, the lower rank's first.
  [[nodiscard]] std::string describe() const;

  RankCall one;
  RankCall other;
};

}  // namespace oriel::collective
