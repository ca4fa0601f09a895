#include "pools/mapping.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <boost/align/align_up.hpp>
#include <cerrno>

namespace oriel::pools {

Mapping::Mapping(std::size_t size, int flags, int file, std::size_t offset) noexcept {
  void* start =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, static_cast<off_t>(offset));
  if (start == MAP_FAILED) return;
  bytes_ = {static_cast<std::byte*>(start), size};
  on_hugepages_ = (flags & MAP_HUGETLB) != 0;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

Mapping Mapping::anonymous(std::size_t size) noexcept {
  Mapping mapping(size, MAP_PRIVATE | MAP_ANONYMOUS);
  ::madvise(mapping.bytes_.data(), mapping.bytes_.size(), MADV_HUGEPAGE);  // only a hint
  return mapping;
}

// A cgroup's hugetlb limit lets `mmap` succeed, and raises SIGBUS at the first touch. Populating
// stops quietly at that limit instead, so the last page tells whether all are there.
Mapping Mapping::for_devices(std::size_t size) noexcept {
  constexpr std::size_t hugepage = std::size_t{2} << 20;
  size = boost::alignment::align_up(size, hugepage);
  Mapping mapping(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_HUGE_2MB | MAP_POPULATE);
  unsigned char residence = 0;
  if (!mapping.bytes_.empty()) ::mincore(&mapping.bytes_[size - hugepage], 1, &residence);
  if ((residence & 1) == 0) mapping = anonymous(size);
  ::madvise(mapping.bytes_.data(), mapping.bytes_.size(), MADV_DONTFORK);
  return mapping;
}

// A segment on hugetlbfs is refused because it can run out of pages, which raises SIGBUS.
Mapping Mapping::shared(const base::Descriptor& segment, std::size_t size,
                        std::size_t offset) noexcept {
  const int seals = ::fcntl(segment.get(), F_GET_SEALS);
  struct stat status {};
  struct statfs system {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(segment.get(), &status) != 0 ||
      ::fstatfs(segment.get(), &system) != 0 || system.f_type != TMPFS_MAGIC ||
      !lies_within(offset, size, status.st_size)) {
    return {};
  }
  return {size, MAP_SHARED, segment.get(), offset};
}

// A file that was copied or restored may have holes. `posix_fallocate` will not do: where the file
// system has no such call, it writes zeros, which races with other processes' stores.
Mapping Mapping::of_file(const base::Descriptor& file, std::size_t size) noexcept {
  if (TEMP_FAILURE_RETRY(::fallocate(file.get(), 0, 0, static_cast<off_t>(size))) != 0 &&
      (errno == ENOSPC || errno == EDQUOT || errno == ENOMEM)) {
    return {};
  }
  return {size, MAP_SHARED, file.get()};
}

Mapping Mapping::reserved(std::size_t size) noexcept {
  Mapping mapping;
  void* start = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start != MAP_FAILED) mapping.bytes_ = {static_cast<std::byte*>(start), size};
  return mapping;
}

bool Mapping::replace_part(MutableBytes part, const base::Descriptor& segment,
                           std::size_t offset) noexcept {
  return ::mmap(part.data(), part.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                segment.get(), static_cast<off_t>(offset)) != MAP_FAILED;
}

}  // namespace oriel::pools
