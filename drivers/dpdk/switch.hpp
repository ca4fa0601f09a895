// One core's part of a switchboard: it sorts frames among its engines, its queues and other cores.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>

#include "drivers/dpdk/switchboard.hpp"

namespace oriel::drivers::dpdk {

/// Only its core's thread uses it, and its extensions.
class Switch {
 public:
  /// What an engine's driver has in place of a port.
  class Extension final : public Tap {
   public:
    Extension(Switch& owner, rte_be16_t port);
    Extension(const Extension&) = delete;
    Extension& operator=(const Extension&) = delete;
    ~Extension() override { switch_.extensions_.erase(port_); }

    std::size_t receive(std::span<rte_mbuf*> mbufs) noexcept override;
    void transmit(std::span<rte_mbuf*> mbufs) noexcept override { switch_.send(mbufs); }
    [[nodiscard]] bool is_gone(const Station& peer) const noexcept override;
    [[nodiscard]] bool link_up() const noexcept override { return switch_.board_.is_link_up; }

   private:
    friend class Switch;

    Switch& switch_;
    rte_be16_t port_;
    pools::FragmentQueue inbox_;
    std::size_t waiting_ = 0;
  };

  /// `wake(core)` is called for each frame that is handed to another.
  Switch(Switchboard& board, std::size_t core, pools::FragmentPool& pool,
         std::function<void(std::size_t)> wake)
      : board_(board),
        core_(core),
        pool_(pool),
        wake_(std::move(wake)),
        has_queues_(board.uplink() != nullptr && core < board.uplink()->queues()),
        expected_(board.cores()) {}

  /// Takes a burst from the NIC and from each other core. Returns whether there was any frame.
  bool poll(Time now) noexcept;

  /// Of the NIC's queues and of the frames dropped on the way.
  [[nodiscard]] const Counters& counters() const noexcept { return counters_; }
  [[nodiscard]] std::uint64_t handed_over() const noexcept { return handed_over_; }

 private:
  /// Goes before each frame on a trunk.
  struct Slip {
    std::uint16_t size = 0;
    bool is_outbound = false;
  };

  bool receive_from_nic() noexcept;
  bool receive_from(std::size_t core) noexcept;
  void send(std::span<rte_mbuf*> mbufs) noexcept;
  void send_out(std::span<rte_mbuf*> mbufs) noexcept;

  /// That of a datagram, or of the one that an ICMP message quotes.
  [[nodiscard]] std::optional<rte_be16_t> addressee_of(pools::Fragment& frame) const noexcept;
  /// Nothing unless the frame is UDP for the switchboard's address.
  [[nodiscard]] std::optional<rte_be16_t> port_of(const pools::Fragment& frame) const noexcept;
  void on_arrival(pools::FragmentPtr frame) noexcept;
  void on_other(pools::FragmentPtr frame) noexcept;
  void deliver(pools::FragmentPtr frame) noexcept;
  void enqueue(Extension& extension, pools::FragmentPtr frame) noexcept;
  void hand_over(std::size_t core, Bytes frame, bool is_outbound) noexcept;

  Switchboard& board_;
  std::size_t core_;
  pools::FragmentPool& pool_;
  std::function<void(std::size_t)> wake_;
  bool has_queues_;
  boost::unordered_flat_map<rte_be16_t, Extension*> extensions_;
  std::vector<Slip> expected_;  // by core: of a frame whose bytes have not come yet
  Counters counters_;
  std::uint64_t handed_over_ = 0;
  Time next_link_check_;
};

}  // namespace oriel::drivers::dpdk
