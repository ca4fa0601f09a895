// What the transport and the windows need from an RDMA device.
#pragma once

#include <span>
#include <string>

#include "drivers/rdma/link.hpp"
#include "pools/fragment_pool.hpp"
#include "pools/registration_cache.hpp"

namespace oriel::drivers::rdma {

/// A message at the eager limit, with its headers.
inline constexpr std::size_t largest_frame = eager_limit + 128;
/// The frames that wait in the shared receive queue, if the device has room for as many.
inline constexpr std::size_t receive_depth = 512;

/// The addresses of two pins with a window's rights never fall in the same block of this size.
inline constexpr std::uint64_t window_spacing = std::uint64_t{2} << 20;

/// Who may do what with pinned memory.
enum class Rights {
  local,
  read_only,  ///< Both devices read it.
  buffer,     ///< This device writes it too.
  window,     ///< Peers do anything, at an address that no other pin has had or will have.
};

struct DeviceCaps {
  std::uint32_t frame_key = 0;  ///< Of the fragment pool.
  std::size_t largest_inline = 0;
  std::size_t largest_request = 0;
  bool has_atomics = false;
  std::size_t ring_count = 0;  ///< Of eager rings. A poll looks at each that is lent.
};

/// It makes no calls to the layers above: it fills links' queues and receipts, and lists the links
/// that have news.
class Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// One line of text that tells the other ranks how to reach this one.
  [[nodiscard]] virtual std::string address() const = 0;
  /// Takes all ranks' addresses, empty for one that has no device. Throws `bad_option`.
  virtual void set_peer_addresses(std::span<const std::string> addresses) = 0;

  [[nodiscard]] const DeviceCaps& caps() const noexcept { return caps_; }
  /// Starts to connect, if there has been no contact. `peer` may be this rank.
  virtual Link& link_to(Rank peer) = 0;
  /// Null if there has been none.
  [[nodiscard]] virtual Link* find_link(Rank peer) const noexcept = 0;

  /// Takes a burst of completions.
  virtual void poll_completions() noexcept = 0;
  /// Fails the links that the device has given up without a completion. A system call.
  virtual void read_events() noexcept = 0;
  /// Repeats unanswered handshakes, and now and then reads the events.
  virtual void on_tick(Time now) noexcept = 0;
  /// Rings the doorbell for the works that are waiting.
  void post() noexcept {
    while (!unposted_.empty()) {
      Link& link = unposted_.front();
      unposted_.pop_front();
      link.frames.post();
      link.memory.post();
    }
  }
  /// The next link that has opened, failed or got frames, or null.
  Link* take_ready_link() noexcept {
    if (news_.empty()) return nullptr;
    Link& link = news_.front();
    news_.pop_front();
    return &link;
  }

  [[nodiscard]] Pin pin(Bytes memory, Rights rights) {
    return cache_.with_room([&] { return pin_now(memory, rights); });
  }
  /// For the program's buffers.
  [[nodiscard]] pools::RegistrationCache& cache() noexcept { return cache_; }

 protected:
  explicit Device(std::size_t cache_capacity)
      : cache_(cache_capacity, [this](Bytes memory, pools::RegistrationCache::Use use) {
          const bool writes = use == pools::RegistrationCache::Use::write;
          return pin_now(memory, writes ? Rights::buffer : Rights::read_only);
        }) {}

  void set_caps(const DeviceCaps& caps) noexcept { caps_ = caps; }

 private:
  friend class Link;

  virtual Pin pin_now(Bytes memory, Rights rights) = 0;

  DeviceCaps caps_;
  pools::RegistrationCache cache_;
  base::List<Link, &Link::unposted_hook> unposted_;
  base::List<Link, &Link::ready_hook> news_;
};

}  // namespace oriel::drivers::rdma
