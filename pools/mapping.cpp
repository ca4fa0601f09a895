#include "pools/mapping.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <boost/align/align_up.hpp>

namespace oriel::pools {

Mapping::Mapping(std::size_t size, int extra_flags) noexcept {
  void* base = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | extra_flags, -1, 0);
  if (base == MAP_FAILED) return;
  bytes_ = {static_cast<std::byte*>(base), size};
  on_hugepages_ = (extra_flags & MAP_HUGETLB) != 0;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

Mapping Mapping::anonymous(std::size_t size) noexcept {
  Mapping mapping(size, 0);
  ::madvise(mapping.bytes_.data(), mapping.bytes_.size(), MADV_HUGEPAGE);  // only a hint
  return mapping;
}

Mapping Mapping::for_devices(std::size_t size) noexcept {
  constexpr std::size_t hugepage = std::size_t{2} << 20;
  size = boost::alignment::align_up(size, hugepage);
  Mapping mapping(size, MAP_HUGETLB | MAP_HUGE_2MB);
  if (mapping.bytes_.empty()) mapping = anonymous(size);
  ::madvise(mapping.bytes_.data(), mapping.bytes_.size(), MADV_DONTFORK);
  return mapping;
}

Mapping Mapping::shared(const base::Descriptor& segment, std::size_t size,
                        std::size_t offset) noexcept {
  Mapping mapping;
  const int seals = ::fcntl(segment.get(), F_GET_SEALS);
  struct stat status {};
  struct statfs system {};
  // A segment of hugepages can run out of them, which would kill whoever touches it.
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(segment.get(), &status) != 0 ||
      ::fstatfs(segment.get(), &system) != 0 || system.f_type != TMPFS_MAGIC) {
    return mapping;
  }
  const auto available = static_cast<std::size_t>(status.st_size);
  if (!lies_within(offset, size, available)) return mapping;
  void* base = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, segment.get(),
                      static_cast<off_t>(offset));
  if (base != MAP_FAILED) mapping.bytes_ = {static_cast<std::byte*>(base), size};
  return mapping;
}

Mapping Mapping::of_file(const base::Descriptor& file, std::size_t size) noexcept {
  Mapping mapping;
  void* base = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (base != MAP_FAILED) mapping.bytes_ = {static_cast<std::byte*>(base), size};
  return mapping;
}

bool Mapping::replace_with(const base::Descriptor& segment) const noexcept {
  return ::mmap(bytes_.data(), bytes_.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                segment.get(), 0) != MAP_FAILED;
}

}  // namespace oriel::pools
