#include "pools/unmap_watch.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <boost/align/align_up.hpp>
#include <memory>

#include "base/heap.hpp"
#include "base/thread.hpp"

namespace oriel::pools {

UnmapWatch::UnmapWatch(base::Descriptor events, base::Descriptor page_map) noexcept
    : events_(std::move(events)), page_map_(std::move(page_map)) {}

// A forked child inherits the descriptors, but they refer to its parent's memory.
UnmapWatch* UnmapWatch::instance() {
  static UnmapWatch* const watch = start();
  return watch != nullptr && watch->process_ == ::getpid() ? watch : nullptr;
}

// Never destroyed: while a child holds the descriptor, an event without a reader would hang.
UnmapWatch* UnmapWatch::start() {
  base::Descriptor events(
      static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY)));
  base::Descriptor page_map(::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  uffdio_api api{
      UFFD_API, UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP, 0};
  if (!page_map || ::ioctl(events.get(), UFFDIO_API, &api) != 0) return nullptr;
  // Without a watch, registrations are only not cached.
  const base::ReserveScope scope(base::UseReserve::never);
  try {
    std::unique_ptr<UnmapWatch> watch(new UnmapWatch(std::move(events), std::move(page_map)));
    base::start_thread([reader = watch.get()] { reader->read_events(); }, "oriel-unmaps").detach();
    return watch.release();
  } catch (const std::exception&) {
    return nullptr;
  }
}

// Reading an event unblocks the thread that caused it, so the mutex is held from before the read
// until the ranges are marked.
void UnmapWatch::read_events() noexcept {
  for (;;) {
    pollfd watched{events_.get(), POLLIN, 0};
    ::poll(&watched, 1, -1);
    const std::lock_guard lock(mutex_);
    for (uffd_msg event{}; ::read(events_.get(), &event, sizeof event) == sizeof event;) {
      if (event.event == UFFD_EVENT_REMAP) {
        note_change(event.arg.remap.from, event.arg.remap.from + event.arg.remap.len);
      } else {
        note_change(event.arg.remove.start, event.arg.remove.end);
      }
    }
  }
}

void UnmapWatch::note_change(std::uintptr_t begin, std::uintptr_t end) noexcept {
  for (Range& range : ranges_) {
    if (range.begin < end && begin < range.end) range.has_changed = true;
  }
}

bool UnmapWatch::add(Range& range, Bytes memory) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  range.begin = address / page_ * page_;
  range.end = boost::alignment::align_up(address + memory.size(), page_);
  uffdio_register request{{range.begin, range.end - range.begin}, UFFDIO_REGISTER_MODE_WP, 0};
  const std::lock_guard lock(mutex_);
  if (::ioctl(events_.get(), UFFDIO_REGISTER, &request) != 0) return false;
  ranges_.push_back(range);
  return true;
}

// The kernel does not count registrations, so pages that another range shares stay registered. So
// does a range that has changed, since an unrelated mapping may be there by now.
void UnmapWatch::remove(Range& range) noexcept {
  const std::lock_guard lock(mutex_);
  range.hook.unlink();
  const auto overlaps = [&](const Range& other) {
    return other.begin < range.end && range.begin < other.end;
  };
  if (range.has_changed || std::ranges::any_of(ranges_, overlaps)) return;
  uffdio_range pages{range.begin, range.end - range.begin};
  ::ioctl(events_.get(), UFFDIO_UNREGISTER, &pages);
}

// An unmapping is reported only afterwards, when a third thread may have reused the address. While
// an event is unread the kernel refuses this ioctl, which otherwise has no effect.
bool UnmapWatch::is_intact(const Range& range) noexcept {
  uffdio_writeprotect unprotect{{range.begin, page_}, UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
  if (::ioctl(events_.get(), UFFDIO_WRITEPROTECT, &unprotect) != 0) return false;
  const std::lock_guard lock(mutex_);
  return !range.has_changed;
}

bool UnmapWatch::is_private(const Range& range) const noexcept {
  constexpr std::uint64_t present = std::uint64_t{1} << 63;
  constexpr std::uint64_t of_a_file = std::uint64_t{1} << 61;
  std::array<std::uint64_t, 512> room;
  for (std::uintptr_t page = range.begin / page_; page < range.end / page_; page += room.size()) {
    const std::span entries(room.data(), std::min(room.size(), range.end / page_ - page));
    const ssize_t size = ::pread(page_map_.get(), entries.data(), entries.size_bytes(),
                                 static_cast<off_t>(page * sizeof(std::uint64_t)));
    const auto is_own = [](std::uint64_t bits) {
      return (bits & (present | of_a_file)) == present;
    };
    if (size != std::ssize(std::as_bytes(entries)) || !std::ranges::all_of(entries, is_own)) {
      return false;
    }
  }
  return true;
}

}  // namespace oriel::pools
