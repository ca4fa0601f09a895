// Loans over an RDMA link: the receiver reads the sender's buffer straight into its own.
//
// The lender may move a loan to a private copy at any time, and then reuse the old bytes. The
// owner therefore reads the loan's forwarding after its bytes, and starts over if they have
// moved.
#pragma once

#include <boost/container/static_vector.hpp>
#include <memory>

#include "drivers/rdma/device.hpp"
#include "transport/outbox.hpp"
#include "transport/rdma/rdma_format.hpp"

namespace oriel::transport {

class RemoteBufferTable {
 public:
  explicit RemoteBufferTable(drivers::rdma::Device& device) noexcept : device_(device) {}

  [[nodiscard]] bool is_full() const noexcept { return lent_.size() == lent_.capacity(); }
  /// Pins the start of `rest` for the next loan, and returns its size. 0 if it cannot be pinned.
  std::size_t prepare(Bytes rest);
  /// Lends what was prepared, with the frame `sequence`.
  RemoteBufferDescriptor lend(Sequence sequence, const ZeroCopySegment& loan) noexcept;
  /// Ends the loans of the frames before `acknowledged`. Returns whether there were any.
  bool take_back(Sequence acknowledged) noexcept;
  [[nodiscard]] bool is_released(Sequence sequence) const noexcept {
    return lent_.empty() || precedes(sequence, lent_.front().sequence);
  }

  // See `Connection`.
  [[nodiscard]] const std::byte* first_attached(const void* owner) const noexcept;
  /// False if the copy cannot be pinned.
  bool move(const void* owner, const std::byte* from, const std::byte* to) noexcept;

  void clear() noexcept {
    lent_.clear();
    prepared_.reset();
  }

 private:
  static constexpr std::size_t most_loans = 4;

  struct Lent {
    Sequence sequence;
    ZeroCopySegment loan;
    Forwarding* forwarding;
    pools::Pin pin;
    pools::Pin first_pin{};  // the peer may still be reading through it
  };

  drivers::rdma::Device& device_;
  std::array<Forwarding, most_loans> forwardings_{};
  pools::Pin forwardings_pin_;
  pools::Pin prepared_;
  boost::container::static_vector<Lent, most_loans> lent_;
  std::size_t loans_made_ = 0;
};

/// Reads one loan at a time.
class RemoteBufferReader {
 public:
  explicit RemoteBufferReader(drivers::rdma::Link& link) noexcept : link_(link) {}

  /// Whether `to` holds the start of the loan. If not, it is read from now on.
  bool take(const RemoteBufferDescriptor& note, MutableBytes to);
  /// Returns whether it is still reading.
  bool advance() noexcept;
  /// Stops, and lets go of the memory.
  void recall() noexcept;

 private:
  enum class Stage : std::uint8_t { idle, reading, checking, following, done };

  bool ask_for_bytes() noexcept;

  drivers::rdma::Link& link_;
  Stage stage_ = Stage::idle;
  RemoteBufferDescriptor note_{};
  MutableBytes to_;
  pools::Pin pin_;  // null if the bytes have to be staged
  std::size_t asked_ = 0;
  bool has_followed_ = false;
  Forwarding forwarding_{};
  drivers::rdma::CompletionCounter receipt_;
};

}  // namespace oriel::transport
