#include "drivers/shm/peer_memory.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <array>

namespace oriel::drivers::shm {

bool PeerMemory::read(std::uint64_t address, MutableBytes to) const noexcept {
  constexpr std::size_t most_per_call = std::size_t{1} << 30;  // the kernel stops short of 2 GiB
  if (process_ <= 0) return false;
  do {
    const std::size_t size = std::min(to.size(), most_per_call);
    std::uint64_t cookie = 0;
    const std::array<iovec, 2> here{{{to.data(), size}, {&cookie, sizeof cookie}}};
    const std::array<iovec, 2> there{{{reinterpret_cast<void*>(address), size},
                                      {reinterpret_cast<void*>(cookie_.address), sizeof cookie}}};
    const ssize_t count =
        ::process_vm_readv(process_, here.data(), here.size(), there.data(), there.size(), 0);
    if (count != static_cast<ssize_t>(size + sizeof cookie) || cookie != cookie_.value)
      return false;
    address += size;
    to = to.subspan(size);
  } while (!to.empty());
  return true;
}

}  // namespace oriel::drivers::shm
