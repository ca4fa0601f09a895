// The origin's side of one epoch at one target, on the software path.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <oriel/detail/window_calls.hpp>
#include <vector>

#include "pools/object_pool.hpp"
#include "rma/read_queue.hpp"
#include "rma/records.hpp"
#include "transport/stream.hpp"

namespace oriel::rma {

using detail::Operation;

/// An operation too large to be written at once, or a flush or unlock that must follow one.
struct Transfer {
  RequestRecord record{};
  std::uint8_t detail = 0;
  bool is_atomic = false;
  std::uint64_t offset = 0;
  std::byte* result = nullptr;
  std::size_t still_to_get = 0;
  transport::Stream operands;
  pools::ListHook hook;
};

/// What an endpoint's accesses to one peer share.
struct AccessPool {
  pools::ObjectPool<Transfer>& transfers;
  std::vector<std::unique_ptr<class Access>> by_slot{};
  std::vector<Access*> free{};
};

/// Operations of up to `eager_limit` bytes are copied into frames as they are issued. Larger ones
/// queue as transfers, which small puts and gets pass; atomics keep their order.
class Access final : public transport::Source {
 public:
  Access(transport::Connection& connection, std::uint32_t slot, AccessPool& pool) noexcept
      : requests_(connection, transport::Service::window_requests, slot), pool_(pool) {}

  [[nodiscard]] Rank target() const noexcept { return requests_.connection().peer(); }
  /// Why no more operations can start.
  [[nodiscard]] Errc error() const noexcept { return error_; }

  /// Asks for the lock. The request leaves with whatever follows it.
  void open(std::uint64_t window_key, LockKind kind);

  /// Starts an operation on bytes that the window has. Gives `would_block` if there is no room.
  Errc start(const Operation& operation, std::uint64_t offset) {
    if (start_small_put(operation, offset)) return success;
    const Errc outcome = start_any(operation, offset);
    unflushed_ |= outcome == success;
    return outcome;
  }
  /// The fastest case alone: a put that fits in the open run.
  bool start_small_put(const Operation& operation, std::uint64_t offset) noexcept {
    constexpr std::size_t overhead = sizeof(transport::RecordHeader) + sizeof(Le32);
    const std::size_t size = operation.bytes;
    if (operation.kind != Operation::Kind::put || overhead + size > requests_.room() ||
        size > eager_limit || !requests_.has_credit() ||
        offset > std::numeric_limits<std::uint32_t>::max()) {
      return false;
    }
    std::byte* at = requests_.claim(overhead + size);
    requests_.spend(overhead + size);
    unflushed_ = true;
    at = transport::write_header(at, RequestRecord::put_near, sizeof(Le32) + size);
    copy_bytes(transport::write(at, Le32(static_cast<std::uint32_t>(offset))),
               {static_cast<const std::byte*>(operation.operand), size});
    return true;
  }

  /// Asks for a flush, unless one covers everything already. Returns a ticket for `flushed`.
  std::uint64_t flush();
  /// A ticket for `answered`, that covers the small reads so far.
  [[nodiscard]] std::uint64_t reads_asked() const noexcept { return reads_.asked(); }
  /// How often results have been dropped.
  [[nodiscard]] unsigned losses() const noexcept { return losses_; }
  void unlock();

  // Each gives `success`, `would_block`, or why it never will succeed.
  [[nodiscard]] Errc granted() const noexcept { return outcome(granted_, error_); }
  [[nodiscard]] Errc answered(std::uint64_t ticket) const noexcept {
    return outcome(reads_.answered() >= ticket, ticket > reads_dropped_ ? error_ : failure());
  }
  [[nodiscard]] Errc transferred() const noexcept {
    return outcome(transfers_.empty() && reads_.empty(), failure());
  }
  /// Like `transferred`, for an operation that started when `losses()` was `losses_before`.
  [[nodiscard]] Errc transferred(unsigned losses_before) const noexcept {
    return outcome(transfers_.empty() && reads_.empty(),
                   losses_ == losses_before ? error_ : failure());
  }
  [[nodiscard]] Errc flushed(std::uint64_t ticket) const noexcept {
    return outcome(flushes_answered_ >= ticket, failure());
  }
  [[nodiscard]] Errc unlocked() const noexcept { return outcome(ended_, failure()); }

  /// Gives back every borrowed buffer. Writes go on from copies, and reads are dropped.
  void let_go() noexcept;
  /// After `unlock`: frees the slot and returns true, or else does so once the target has answered.
  bool retire() noexcept;

  bool on_replies(Bytes records);
  void on_lost(Errc cause) noexcept;
  void pump() override;

  // For `Guest`.
  pools::ListHook ungranted_hook;  ///< Until the grant is known.
  pools::ListHook finishing_hook;  ///< From retirement until the target has answered.
  const void* window = nullptr;
  const void* asked_by_thread = nullptr;
  const void* asked_by_epoch = nullptr;

 private:
  static Errc outcome(bool reached, Errc error) noexcept {
    return error != success || reached ? error : Errc::would_block;
  }
  [[nodiscard]] Errc failure() const noexcept {
    return error_ == success && losses_ != 0 ? Errc::timed_out : error_;
  }

  Errc start_any(const Operation& operation, std::uint64_t offset);
  Errc write_now(RequestRecord record, std::uint8_t detail, std::uint64_t offset, Bytes operands);
  Errc write_get(std::uint64_t offset, std::byte* result, std::size_t size);
  Transfer& enqueue(RequestRecord record);
  void write_after_transfers(RequestRecord record);
  bool advance(Transfer& transfer);
  void discard(Transfer& transfer) noexcept;
  void fail(Errc cause) noexcept;
  void end() noexcept;

  transport::Channel requests_;
  bool unflushed_ = false;
  bool granted_ = false;
  bool unlocking_ = false;
  bool ended_ = true;
  bool retired_ = false;
  unsigned losses_ = 0;
  Errc error_ = success;
  std::uint64_t flushes_asked_ = 0;
  std::uint64_t flushes_answered_ = 0;
  std::uint64_t reads_dropped_ = 0;
  ReadQueue reads_;

  AccessPool& pool_;
  pools::List<Transfer, &Transfer::hook> transfers_;  // to be written, in order
  std::size_t transfer_count_ = 0;
  std::size_t unwritten_atomics_ = 0;
};

}  // namespace oriel::rma
