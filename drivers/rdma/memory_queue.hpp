// The reads, writes and atomics on their way to one peer's memory.
#pragma once

#include <memory>

#include "drivers/rdma/work_request.hpp"
#include "pools/mapping.hpp"

namespace oriel::drivers::rdma {

class Link;

/// How some works are going. It must stay where it is until none is pending.
struct CompletionCounter {
  std::uint32_t pending = 0;
  bool has_landed = false;   ///< One of them is known to have been carried out.
  bool was_refused = false;  ///< The peer has revoked the key of one of them.
};

/// The peer's device carries the works out in order, except that a read may happen, or happen
/// again, after later works: what must follow one waits for its completion. The device's own fence
/// would spare that wait, but Soft-RoCE can stall on it for good.
///
/// Small works go through a staging ring, so the
/// caller's memory need not be pinned, and what they read is copied out on completion.
///
/// A revoked key breaks the queue pair, and the device drops all that follows. So each work is kept
/// until it is complete, and once the link has a new pair, the innocent ones are posted again.
///
/// When the link fails, every work stops being pending: look at its error before any result.
class MemoryQueue {
 public:
  static constexpr std::size_t largest_staged = std::size_t{16} << 10;

  explicit MemoryQueue(Link& link) noexcept;
  MemoryQueue(const MemoryQueue&) = delete;
  MemoryQueue& operator=(const MemoryQueue&) = delete;
  ~MemoryQueue();

  /// Whether four works, of `largest_staged` bytes in all, may be added.
  [[nodiscard]] bool has_room() noexcept {
    return (ledger_ || prepare()) && is_ready_ && next_ - oldest_ + 4 <= send_queue_depth &&
           staged_ - unstaged_ + 2 * largest_staged <= staging_size;
  }

  // These need room. Each but `write` has its completion reported.

  void write(RemoteAddress to, Bytes from, CompletionCounter& receipt) noexcept;
  /// A null `to` only proves that the writes before it are in the peer's memory.
  void read(RemoteAddress from, void* to, std::size_t size, CompletionCounter& receipt) noexcept;
  void fetch_add(RemoteAddress word, std::uint64_t operand, void* before,
                 CompletionCounter& receipt) noexcept;
  void compare_swap(RemoteAddress word, std::uint64_t expected, std::uint64_t desired, void* before,
                    CompletionCounter& receipt) noexcept;

  // These take the start of any amount, and return its size: 0 if there is no room, of which they
  // leave some for small works. With `pinned`, the device borrows the caller's memory itself.

  std::size_t write_some(RemoteAddress to, Bytes from, const MemoryRegion* pinned,
                         CompletionCounter& receipt) noexcept;
  std::size_t read_some(RemoteAddress from, MutableBytes to, const MemoryRegion* pinned,
                        CompletionCounter& receipt) noexcept;

  /// Drops the results of `receipt`'s works, and waits until the device has let go of what they
  /// borrow: at most a few megabytes' time on the wire. Returns whether some writes are still to be
  /// posted again, and so need `move_source`.
  bool recall(CompletionCounter& receipt) noexcept;
  /// The bytes that those writes had at `from` and after are now at `to`, within `pinned`.
  void move_source(const CompletionCounter& receipt, const std::byte* from, const std::byte* to,
                   const MemoryRegion& pinned) noexcept;

  // For the link.

  /// It has a queue pair that works.
  void resume() noexcept;
  void post() noexcept;
  void complete(std::uint32_t number) noexcept;
  /// That work broke the queue pair.
  void refuse(std::uint32_t number) noexcept;
  void clear() noexcept;

 private:
  static constexpr std::size_t staging_size = 8 * largest_staged;

  struct Note {
    CompletionCounter* receipt;
    std::byte* landing;        // where a staged result goes, if anywhere
    std::uint64_t staged_end;  // of the ring, with this work
    std::uint32_t borrowed;    // bytes of the caller's memory
  };
  struct Ledger;

  bool prepare() noexcept;
  [[nodiscard]] bool has_room_for_bulk() noexcept;
  WorkRequest& add(WorkRequest::Kind kind, RemoteAddress remote,
                   CompletionCounter& receipt) noexcept;
  WorkRequest& add_staged(WorkRequest::Kind kind, RemoteAddress remote, std::size_t size,
                          void* landing, CompletionCounter& receipt) noexcept;
  std::size_t add_borrowing(WorkRequest::Kind kind, RemoteAddress remote, Bytes local,
                            const MemoryRegion& pinned, CompletionCounter& receipt) noexcept;
  [[nodiscard]] std::uint32_t first_held_back() const noexcept;
  void annul(std::uint32_t number) noexcept;
  [[nodiscard]] WorkRequest& work(std::uint32_t number) const noexcept;
  [[nodiscard]] Note& note(std::uint32_t number) const noexcept;

  Link& link_;
  std::unique_ptr<Ledger> ledger_;  // made on first use
  bool is_ready_ = false;
  bool wants_signal_ = false;
  bool has_unposted_atomic_ = false;
  std::uint32_t oldest_ = first_request;
  std::uint32_t posted_ = first_request;
  std::uint32_t next_ = first_request;
  std::uint32_t signalled_ = first_request;  // one past the last that was
  std::uint64_t staged_ = 0;                 // these three count bytes through the ring
  std::uint64_t staged_at_signal_ = 0;
  std::uint64_t unstaged_ = 0;
  std::size_t borrowed_ = 0;
};

}  // namespace oriel::drivers::rdma
