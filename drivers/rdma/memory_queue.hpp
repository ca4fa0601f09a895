// A link's send queue for RDMA reads, writes and atomics.
#pragma once

#include <memory>

#include "drivers/rdma/work_request.hpp"
#include "pools/mapping.hpp"

namespace oriel::drivers::rdma {

class Link;

/// Tracks a set of work requests. It must not move while any is pending.
struct CompletionCounter {
  std::uint32_t pending = 0;
  bool has_landed = false;   ///< One of them is known to have been carried out.
  bool was_refused = false;  ///< The peer has revoked the key of one of them.
};

/// The peer's device executes requests in order, except that a read may be executed, or executed
/// again, after later requests. So whatever must follow a read waits for its completion.
/// IBV_SEND_FENCE would spare that wait, but Soft-RoCE can stall on it permanently.
///
/// Small requests go through a staging ring, so the caller's memory need not be registered. What
/// they read is copied out on completion.
///
/// A revoked rkey puts the queue pair in error, and the device flushes all later requests. So each
/// request is kept until it completes, and those for other regions are posted again on a new pair.
///
/// When the link fails, every request stops being pending, so check `Link::error` before any
/// result.
class MemoryQueue {
 public:
  static constexpr std::size_t largest_staged = std::size_t{16} << 10;

  explicit MemoryQueue(Link& link) noexcept;
  ~MemoryQueue();

  /// Whether four requests, of `largest_staged` bytes in all, may be added.
  [[nodiscard]] bool has_room() noexcept {
    return (storage_ || prepare()) && is_ready_ && next_ - oldest_ + 4 <= send_queue_depth &&
           staged_ - unstaged_ + 2 * largest_staged <= staging_size;
  }

  // These need `has_room`. All but `write` are signalled.

  void write(RemoteAddress to, Bytes from, CompletionCounter& counter) noexcept;
  /// A null `to` only proves that the writes before it are in the peer's memory.
  void read(RemoteAddress from, void* to, std::size_t size, CompletionCounter& counter) noexcept;
  void fetch_add(RemoteAddress word, std::uint64_t operand, void* before,
                 CompletionCounter& counter) noexcept;
  void compare_swap(RemoteAddress word, std::uint64_t expected, std::uint64_t desired, void* before,
                    CompletionCounter& counter) noexcept;

  // These post as much of a transfer as one request can carry, and return that size, or 0 if the
  // queue is too full; some room is kept for small requests. With `pinned`, the device accesses the
  // caller's memory directly.

  std::size_t write_some(RemoteAddress to, Bytes from, const MemoryRegion* pinned,
                         CompletionCounter& counter) noexcept;
  std::size_t read_some(RemoteAddress from, MutableBytes to, const MemoryRegion* pinned,
                        CompletionCounter& counter) noexcept;

  /// Discards the results of `counter`'s requests, and waits until the device has finished with the
  /// caller's memory, which takes at most a few megabytes' time on the wire. Returns whether some
  /// writes have yet to be posted again, and so need `move_source`.
  bool recall(CompletionCounter& counter) noexcept;
  /// The bytes that those writes had at `from` and after are now at `to`, within `pinned`.
  void move_source(const CompletionCounter& counter, const std::byte* from, const std::byte* to,
                   const MemoryRegion& pinned) noexcept;

  // For the link.

  /// The link has a connected queue pair.
  void resume() noexcept;
  void post() noexcept;
  void complete(std::uint32_t number) noexcept;
  /// Request `number` failed with a remote access error, which broke the queue pair.
  void on_access_error(std::uint32_t number) noexcept;
  void clear() noexcept;

 private:
  static constexpr std::size_t staging_size = 8 * largest_staged;

  struct Tracking {
    CompletionCounter* counter;
    std::byte* result;             // where a staged result goes, if anywhere
    std::uint64_t staged_end;      // `staged_` after this request
    std::uint32_t zero_copy_size;  // bytes of the caller's memory
  };
  struct Storage;

  bool prepare() noexcept;
  [[nodiscard]] bool has_room_for_bulk() noexcept;
  WorkRequest& add(WorkRequest::Kind kind, RemoteAddress remote,
                   CompletionCounter& counter) noexcept;
  WorkRequest& add_staged(WorkRequest::Kind kind, RemoteAddress remote, std::size_t size,
                          void* result, CompletionCounter& counter) noexcept;
  std::size_t add_zero_copy(WorkRequest::Kind kind, RemoteAddress remote, Bytes local,
                            const MemoryRegion& pinned, CompletionCounter& counter) noexcept;
  [[nodiscard]] std::uint32_t first_held_back() const noexcept;
  void make_no_op(std::uint32_t number) noexcept;
  [[nodiscard]] WorkRequest& request(std::uint32_t number) const noexcept;
  [[nodiscard]] Tracking& tracking(std::uint32_t number) const noexcept;

  Link& link_;
  std::unique_ptr<Storage> storage_;  // made on first use
  bool is_ready_ = false;
  bool wants_signal_ = false;
  bool has_unposted_atomic_ = false;
  std::uint32_t oldest_ = first_request;
  std::uint32_t posted_ = first_request;
  std::uint32_t next_ = first_request;
  std::uint32_t signalled_ = first_request;  // one past the last signalled request
  std::uint64_t staged_ = 0;                 // these three count bytes through the ring
  std::uint64_t staged_at_signal_ = 0;
  std::uint64_t unstaged_ = 0;
  std::size_t zero_copy_bytes_ = 0;
};

}  // namespace oriel::drivers::rdma
