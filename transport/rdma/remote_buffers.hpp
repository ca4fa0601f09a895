// Remote buffers on an RDMA link: the receiver reads the sender's buffer straight into its own.
//
// The sender may move a buffer to a private copy at any time, and then reuse the old bytes. The
// receiver therefore reads the buffer's `Forwarding` after its bytes, and starts over if they have
// moved.
#pragma once

#include <boost/container/static_vector.hpp>

#include "drivers/rdma/device.hpp"
#include "transport/bulk_transfer.hpp"
#include "transport/outbox.hpp"
#include "transport/rdma/rdma_format.hpp"

namespace oriel::transport {

/// The buffers that one peer has been told to read, pinned until it acknowledges their frames.
class RemoteBufferTable {
 public:
  explicit RemoteBufferTable(drivers::rdma::Device& device) noexcept : device_(device) {}

  [[nodiscard]] bool is_full() const noexcept { return offered_.size() == offered_.capacity(); }
  /// Pins the start of `rest` for the next `offer`, and returns its size. 0 if it cannot be pinned.
  std::size_t prepare(Bytes rest);
  /// Describes what was prepared, for the frame `sequence`.
  RemoteBufferDescriptor offer(Sequence sequence, const ZeroCopySegment& segment) noexcept;
  /// Unpins the buffers of the frames before `acknowledged`. Returns whether there were any.
  bool release(Sequence acknowledged) noexcept;
  [[nodiscard]] bool is_released(Sequence sequence) const noexcept {
    return offered_.empty() || precedes(sequence, offered_.front().sequence);
  }

  /// See `BulkTransfer`. False if the copy cannot be pinned.
  bool relocate(const void* owner, Relocation& relocation) noexcept;

  void clear() noexcept {
    offered_.clear();
    prepared_.reset();
  }

 private:
  static constexpr std::size_t max_offered = 4;

  struct Offered {
    Sequence sequence;
    ZeroCopySegment segment;
    Forwarding* forwarding;
    pools::Pin pin;
    pools::Pin first_pin{};  // the peer may still be reading through it
  };

  drivers::rdma::Device& device_;
  std::array<Forwarding, max_offered> forwardings_{};
  pools::Pin forwardings_pin_;
  pools::Pin prepared_;
  boost::container::static_vector<Offered, max_offered> offered_;
  std::size_t offers_made_ = 0;
};

/// Reads one remote buffer at a time.
class RemoteBufferReader {
 public:
  explicit RemoteBufferReader(drivers::rdma::Link& link) noexcept : link_(link) {}

  /// Whether `to` holds the start of the buffer. If not, this starts to read it.
  bool fetch(const RemoteBufferDescriptor& descriptor, MutableBytes to);
  /// Returns whether it is still reading.
  bool advance() noexcept;
  /// On return, the device writes `to` no more.
  void cancel() noexcept;

 private:
  enum class Stage : std::uint8_t { idle, reading, checking, following, done };

  bool post_reads() noexcept;

  drivers::rdma::Link& link_;
  Stage stage_ = Stage::idle;
  RemoteBufferDescriptor descriptor_{};
  MutableBytes to_;
  pools::Pin pin_;  // null if the bytes have to be staged
  std::size_t requested_ = 0;
  bool has_followed_ = false;
  Forwarding forwarding_{};
  drivers::rdma::CompletionCounter reads_;
};

}  // namespace oriel::transport
