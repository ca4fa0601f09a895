// One descriptor that stands for many.
#pragma once

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "base/event_fd.hpp"

namespace oriel::base {

/// It is readable while any member is.
class EpollSet {
 public:
  enum class Trigger : std::uint32_t { level = EPOLLIN, edge = EPOLLIN | EPOLLET };

  /// Throws `out_of_memory`.
  EpollSet() : set_(check_descriptor_call(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {}

  [[nodiscard]] int get() const noexcept { return set_.get(); }

  /// Throws `out_of_memory`.
  void add(int member, std::uint32_t id = 0, Trigger trigger = Trigger::level) const {
    check_descriptor_call(try_add(member, id, trigger) ? 0 : -1, "epoll_ctl");
  }
  [[nodiscard]] bool try_add(int member, std::uint32_t id = 0,
                             Trigger trigger = Trigger::level) const noexcept {
    epoll_event event{static_cast<std::uint32_t>(trigger), {.u32 = id}};
    return ::epoll_ctl(get(), EPOLL_CTL_ADD, member, &event) == 0;
  }
  void remove(int member) const noexcept { ::epoll_ctl(get(), EPOLL_CTL_DEL, member, nullptr); }

  /// Calls `visit(id)` for a burst of the readable members. Never blocks.
  template <class Visit>
  void for_each_readable(Visit visit) const {
    std::array<epoll_event, 64> events;
    const int count = std::max(::epoll_wait(get(), events.data(), events.size(), 0), 0);
    for (const epoll_event& event : std::span(events).first(count)) visit(event.data.u32);
  }

 private:
  Descriptor set_;
};

}  // namespace oriel::base
