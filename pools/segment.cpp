#include "pools/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file_size_limit.hpp"

namespace oriel::pools {

base::Descriptor make_segment(const char* name, std::size_t size) noexcept {
  const base::FileSizeSignalGuard guard;
  base::Descriptor segment(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool made =
      segment && ::fchmod(segment.get(), S_IRUSR | S_IWUSR) == 0 &&
      ::ftruncate(segment.get(), static_cast<off_t>(size)) == 0 &&
      ::fcntl(segment.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
  return made ? std::move(segment) : base::Descriptor();
}

}  // namespace oriel::pools
