#include "pools/headroom.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <array>
#include <oriel/error.hpp>

#include "base/descriptor.hpp"
#include "pools/mapping.hpp"

namespace oriel::pools {

void require_headroom(const char* library, std::size_t bytes) {
  if (bytes != 0 && Mapping::anonymous(bytes).bytes().empty()) {
    throw Error(
        Errc::out_of_memory,
        fmt::format("{} needs {} MiB of spare memory; raise the limits on address space and "
                    "data (ulimit -v and -d)",
                    library, bytes >> 20));
  }
  std::array<base::Descriptor, 16> spares;
  for (base::Descriptor& spare : spares) {
    spare = base::Descriptor(::eventfd(0, EFD_CLOEXEC));
    if (spare) continue;
    throw Error(Errc::out_of_memory,
                fmt::format("{} needs {} spare descriptors; close some, or raise the limit on open "
                            "files (ulimit -n)",
                            library, spares.size()));
  }
}

}  // namespace oriel::pools
