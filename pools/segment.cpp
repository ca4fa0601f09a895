#include "pools/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/file_size_limit.hpp"

namespace oriel::pools {
namespace {

// The policy can change at any time, so it is read for each range.
bool is_overcommit_strict() noexcept {
  const base::Descriptor policy(::open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC));
  char digit = 0;
  return ::read(policy.get(), &digit, 1) == 1 && digit == '2';
}

}  // namespace

base::Descriptor make_uncommitted_segment(const char* name, std::size_t size) noexcept {
  const base::FileSizeSignalGuard guard;
  base::Descriptor segment(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool made =
      segment && ::fchmod(segment.get(), S_IRUSR | S_IWUSR) == 0 &&
      ::ftruncate(segment.get(), static_cast<off_t>(size)) == 0 &&
      ::fcntl(segment.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
  return made ? std::move(segment) : base::Descriptor();
}

base::Descriptor make_segment(const char* name, std::size_t size) noexcept {
  base::Descriptor segment = make_uncommitted_segment(name, size);
  return segment && commit(segment, 0, size) ? std::move(segment) : base::Descriptor();
}

bool commit(const base::Descriptor& segment, std::size_t offset, std::size_t size) noexcept {
  if (size == 0 || !is_overcommit_strict()) return true;
  // Anonymous memory is charged all at once. So this refuses a range that cannot fit before
  // `fallocate` has taken what the host has left.
  void* probe = ::mmap(nullptr, size, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (probe == MAP_FAILED) return false;
  ::munmap(probe, size);
  // A signal undoes the call that it interrupts, so short steps keep a timer from starving it.
  constexpr std::size_t step = std::size_t{1} << 20;
  for (std::size_t done = 0; done < size; done += step) {
    const auto start = static_cast<off_t>(offset + done);
    const auto length = static_cast<off_t>(std::min(step, size - done));
    if (TEMP_FAILURE_RETRY(::fallocate(segment.get(), 0, start, length)) != 0) return false;
  }
  return true;
}

}  // namespace oriel::pools
