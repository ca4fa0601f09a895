#include "dataplane/daemon/client_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <oriel/error.hpp>

#include "pools/segment.hpp"

namespace oriel::dataplane {
namespace {

pools::Mapping make_spare_page() {
  const std::size_t size = ::getpagesize();
  pools::Mapping page = pools::Mapping::shared(pools::make_segment("oriel-spare", size), size);
  if (!page.bytes().empty()) return page;
  throw Error(Errc::out_of_memory, "the dataplane has run out of memory or descriptors");
}

}  // namespace

ClientMemory::ClientMemory(base::Descriptor segment, pools::Mapping mapping)
    : segment_(std::move(segment)),
      mapping_(std::move(mapping)),
      spare_(make_spare_page()),
      guard_(std::in_place, bytes_, [this](MutableBytes page) { return stand_in_for(page); }) {}

// With an old size of 0, `mremap` maps a shared page once more, which commits nothing. Each such
// page counts against the process's limit on mappings, so now and then all are taken away again.
bool ClientMemory::stand_in_for(MutableBytes page) noexcept {
  constexpr std::size_t most_stand_ins = 64;
  if (++stand_ins_ % most_stand_ins == 0 && !mapping_.replace_with(segment_)) return false;
  return ::mremap(spare_.bytes().data(), 0, page.size(), MREMAP_MAYMOVE | MREMAP_FIXED,
                  page.data()) != MAP_FAILED;
}

}  // namespace oriel::dataplane
