// What the transport and the windows need from an RDMA device.
#pragma once

#include <boost/core/noncopyable.hpp>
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

/// Two regions with `Rights::window` never have remote addresses in the same block of this size.
inline constexpr std::uint64_t window_spacing = std::uint64_t{2} << 20;

/// The access flags of a memory region.
enum class Rights {
  local,
  read_only,  ///< This device and peers may read it.
  buffer,     ///< This device may write it too.
  window,     ///< Peers may also write it. Its remote address is never reused.
};

struct DeviceCaps {
  std::uint32_t frame_key = 0;  ///< The fragment pool's lkey.
  std::size_t largest_inline = 0;
  std::size_t largest_request = 0;
  bool has_atomics = false;
  std::size_t ring_count = 0;  ///< Of eager rings. Each poll checks all that are in use.
};

/// It makes no calls to the layers above. It fills the links' receive queues, updates completion
/// counters, and lists the links that need attention.
class Device : boost::noncopyable {
 public:
  virtual ~Device() = default;

  /// One line of text that tells the other ranks how to reach this one.
  [[nodiscard]] virtual std::string address() const = 0;
  /// Takes all ranks' addresses, empty for one that has no device. Throws `bad_option`.
  virtual void set_peer_addresses(std::span<const std::string> addresses) = 0;

  [[nodiscard]] const DeviceCaps& caps() const noexcept { return caps_; }
  /// Starts to connect, if there has been no contact. `peer` may be this rank.
  virtual Link& link_to(Rank peer) = 0;
  /// Null if there has been no contact with `peer`.
  [[nodiscard]] virtual Link* find_link(Rank peer) const noexcept = 0;

  /// Takes a burst of completions.
  virtual void poll_completions() noexcept = 0;
  /// Reads asynchronous events, and fails the links that they report as broken. A system call.
  virtual void read_events() noexcept = 0;
  /// Retransmits unanswered handshakes, and periodically calls `read_events`.
  virtual void on_tick(Time now) noexcept = 0;
  /// Before a sleep: makes the next completion show on `descriptor`.
  virtual void arm() noexcept {}
  /// -1 if there is none.
  [[nodiscard]] virtual int descriptor() const noexcept { return -1; }
  /// Whether it has work that no completion will announce.
  [[nodiscard]] virtual bool needs_polling() const noexcept { return true; }
  [[nodiscard]] bool has_ready_links() const noexcept { return !ready_.empty(); }
  /// Posts the work requests that have been queued since the last call.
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
    if (ready_.empty()) return nullptr;
    Link& link = ready_.front();
    ready_.pop_front();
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
  base::List<Link, &Link::ready_hook> ready_;
};

}  // namespace oriel::drivers::rdma
