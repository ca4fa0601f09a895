// A fragment is a packet buffer: a DPDK mbuf, with Oriel's metadata in its private area.
#pragma once

#include <rte_mbuf.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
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

struct Fragment {
  rte_mbuf mbuf;

  // The mbuf's private area, which DPDK leaves alone and allocation does not clear.
  Fragment* next_queued;
  std::uint32_t route;  ///< The driver's number for the peer.
  bool is_marked;       ///< With ECN, by a congested switch. Only drivers with shared paths set it.
  /// For whoever has the fragment in a queue, like the `cb` of a Linux socket buffer.
  alignas(std::uint64_t) std::array<std::byte, 48> control_block;

  template <class State, class... Fields>
  void emplace_control(const Fields&... fields) noexcept {
    static_assert(sizeof(State) <= sizeof control_block);
    static_assert(alignof(State) <= alignof(std::uint64_t));
    static_assert(std::is_trivially_destructible_v<State>);
    new (control_block.data()) State{fields...};
  }
  /// What `emplace_control` last put there.
  template <class State>
  [[nodiscard]] State& control() noexcept {
    return *std::launder(reinterpret_cast<State*>(control_block.data()));
  }
  /// The fragment whose control block is at `state`.
  static const Fragment& holding(const void* state) noexcept {
    return *reinterpret_cast<const Fragment*>(static_cast<const std::byte*>(state) -
                                              offsetof(Fragment, control_block));
  }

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

  /// Where an outgoing frame starts, even after a driver has prepended its own headers.
  [[nodiscard]] const std::byte* after_headroom() const noexcept {
    return static_cast<std::byte*>(mbuf.buf_addr) + RTE_PKTMBUF_HEADROOM;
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

  /// A null `before` removes the front.
  FragmentPtr remove_after(Fragment* before) noexcept {
    Fragment*& link = before != nullptr ? before->next_queued : front_;
    FragmentPtr fragment(std::exchange(link, link->next_queued));
    if (link == nullptr) back_ = before;
    return fragment;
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
