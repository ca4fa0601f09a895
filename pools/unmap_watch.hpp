// Learns from the kernel when the program's pages are unmapped, moved or discarded.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/basics.hpp"
#include "base/descriptor.hpp"
#include "base/list.hpp"

namespace oriel::pools {

/// It rests on a userfaultfd that protects no page, and so gets no faults, only the events. The
/// kernel holds a thread that changes a watched range until the event has been read. A thread of
/// this class reads them, and never uses the heap, whose lock the held thread may have.
class UnmapWatch {
 public:
  struct Range {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    std::atomic<bool> has_changed = false;
    base::ListHook hook;
  };

  /// The process's one watch, which starts on first use. Null where the kernel refuses it.
  static UnmapWatch* instance();

  /// Watches the pages under `memory`. False if the kernel cannot.
  bool add(Range& range, Bytes memory) noexcept;
  void remove(Range& range) noexcept;
  /// Whether the range surely has the pages that it had when added. A system call.
  [[nodiscard]] bool is_intact(const Range& range) noexcept;
  /// Whether every page is present and this process's own. A file's pages can be replaced by
  /// another process, of which no event tells.
  [[nodiscard]] bool is_private(const Range& range) const noexcept;

 private:
  UnmapWatch(base::Descriptor events, base::Descriptor page_map) noexcept;

  static UnmapWatch* start();
  [[noreturn]] void read_events() noexcept;
  void note_change(std::uintptr_t begin, std::uintptr_t end) noexcept;

  base::Descriptor events_;
  base::Descriptor page_map_;
  pid_t process_ = ::getpid();
  std::uintptr_t page_ = static_cast<std::uintptr_t>(::getpagesize());
  std::mutex mutex_;
  base::List<Range, &Range::hook> ranges_;
};

}  // namespace oriel::pools
