// Learns from the kernel when the program's pages are unmapped, moved or discarded.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/basics.hpp"
#include "base/descriptor.hpp"
#include "base/list.hpp"

namespace oriel::pools {

/// It uses a userfaultfd that protects no page, and so gets events but no faults. The kernel blocks
/// a thread that changes a watched range until the event has been read. This class's thread reads
/// them, and never uses the heap, because the blocked thread may hold the heap's lock.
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
  /// True only if the range still has the pages that it had when added. Makes a system call.
  [[nodiscard]] bool is_intact(const Range& range) noexcept;
  /// Whether every page is present and private. Another process can replace a file's pages, and no
  /// event reports that.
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
