// A fragment is an mbuf together with what the layers above note about it.
#pragma once

#include <rte_mbuf.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/basics.hpp"
#include "pools/mbuf_stack.hpp"

namespace oriel::pools {

struct Fragment;

struct ReleaseFragment {
  void operator()(Fragment* fragment) const noexcept {
    MbufStack::release(reinterpret_cast<rte_mbuf*>(fragment));
  }
};

/// One reference to a fragment. The last one returns it to its pool.
using FragmentPtr = std::unique_ptr<Fragment, ReleaseFragment>;

/// What its sender knows of a frame that has not been acknowledged.
enum class Delivery : std::uint8_t {
  flying,
  arrived,  ///< Out of turn.
  overdue,  ///< Out of the network by now, one way or the other.
  lost,     ///< And not yet sent again.
};

struct Fragment {
  rte_mbuf mbuf;

  // The mbuf's private area, which drivers leave alone and allocation does not clear.
  Fragment* next_queued;
  const std::byte* attached;  ///< The caller's memory that follows this fragment's own bytes.
  const void* owner;          ///< Who attached it.
  std::uint16_t attached_size;
  std::uint16_t built_size;  ///< See `as_built`.
  Delivery delivery;
  bool is_marked;     ///< By a congested switch. Only a driver with shared paths sets it.
  std::uint8_t rail;  ///< On which it was last sent.
  std::uint32_t sequence;
  std::uint32_t sent_before;  ///< The sequence number that was next when this was last sent.
  std::uint32_t route;

  /// Takes over an mbuf that came from a `FragmentPool`.
  static FragmentPtr adopt(rte_mbuf* mbuf) noexcept {
    return FragmentPtr(reinterpret_cast<Fragment*>(mbuf));
  }

  /// Another reference. A fragment stays with one engine, so the count needs no locked instruction.
  FragmentPtr share() noexcept {
    rte_mbuf_refcnt_set(&mbuf, static_cast<std::uint16_t>(rte_mbuf_refcnt_read(&mbuf) + 1));
    return FragmentPtr(this);
  }

  [[nodiscard]] std::byte* data() const noexcept {
    return static_cast<std::byte*>(mbuf.buf_addr) + mbuf.data_off;
  }
  [[nodiscard]] std::size_t size() const noexcept { return mbuf.data_len; }
  [[nodiscard]] MutableBytes bytes() const noexcept { return {data(), size()}; }

  /// An outgoing frame without the headers that a driver has since put before it.
  [[nodiscard]] Bytes as_built() const noexcept {
    return {static_cast<std::byte*>(mbuf.buf_addr) + RTE_PKTMBUF_HEADROOM, built_size};
  }

  void resize(std::size_t size) noexcept {
    mbuf.data_len = static_cast<std::uint16_t>(size);
    mbuf.pkt_len = mbuf.data_len;
  }

  /// The bytes of the second segment, if there is one.
  [[nodiscard]] Bytes tail() const noexcept {
    return mbuf.next != nullptr ? reinterpret_cast<Fragment*>(mbuf.next)->bytes() : Bytes();
  }

  /// Appends a second segment.
  void chain(FragmentPtr tail) noexcept {
    mbuf.pkt_len += tail->mbuf.data_len;
    mbuf.nb_segs = 2;
    mbuf.next = &tail.release()->mbuf;
  }
};

/// Owns fragments in a singly linked list, so that an empty queue costs two words.
class FragmentQueue {
 public:
  FragmentQueue() noexcept = default;
  FragmentQueue(const FragmentQueue&) = delete;
  FragmentQueue& operator=(const FragmentQueue&) = delete;
  ~FragmentQueue() { clear(); }

  [[nodiscard]] bool empty() const noexcept { return front_ == nullptr; }
  [[nodiscard]] Fragment* front() const noexcept { return front_; }
  [[nodiscard]] Fragment* back() const noexcept { return back_; }

  void push_back(FragmentPtr fragment) noexcept { insert_after(back_, std::move(fragment)); }

  /// A null `before` inserts at the front.
  void insert_after(Fragment* before, FragmentPtr fragment) noexcept {
    Fragment*& link = before != nullptr ? before->next_queued : front_;
    fragment->next_queued = link;
    link = fragment.release();
    if (before == back_) back_ = link;
  }

  FragmentPtr pop_front() noexcept {
    FragmentPtr fragment(std::exchange(front_, front_->next_queued));
    if (front_ == nullptr) back_ = nullptr;
    return fragment;
  }

  void clear() noexcept {
    while (!empty()) pop_front();
  }

 private:
  Fragment* front_ = nullptr;
  Fragment* back_ = nullptr;
};

}  // namespace oriel::pools
