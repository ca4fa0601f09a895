#include "pools/arena.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <boost/align/align_up.hpp>

#include "base/heap.hpp"
#include "pools/segment.hpp"

namespace oriel::pools {
namespace {

std::size_t within_file_limit(std::size_t size) noexcept {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  const std::size_t page = ::getpagesize();
  return std::min<std::size_t>(size, limit.rlim_cur) / page * page;
}

}  // namespace

Arena::Arena(std::size_t most)
    : size_(within_file_limit(most)), segment_(make_uncommitted_segment("oriel-arena", size_)) {
  free_.add(0, size_);
}

std::shared_ptr<Mapping> Arena::allocate(std::size_t size) {
  const std::size_t page = ::getpagesize();
  if (size == 0 || size > size_) return nullptr;
  size = boost::alignment::align_up(size, page);
  std::unique_lock lock(mutex_);
  const std::optional<std::uint64_t> start = free_.find(size);
  if (!start || taken_.size() == most_pieces) return nullptr;
  auto mapping = std::make_unique<Mapping>(Mapping::shared(segment_, size, *start));
  if (mapping->bytes().empty() || !commit(segment_, *start, size)) return nullptr;
  taken_.emplace(mapping->bytes().data(), Range{*start, size});
  {
    const base::ReserveScope scope(base::UseReserve::always);  // a throw would lose the whole gap
    free_.take(*start, size);
  }
  lock.unlock();  // if the pointer cannot be made, its deleter runs at once
  return {mapping.release(), [arena = shared_from_this()](Mapping* done) {
            arena->release(*done);
            delete done;
          }};
}

// A forked child shares the pages, and must not clear them as it exits.
void Arena::release(const Mapping& mapping) noexcept {
  if (::getpid() != owner_) return;
  const std::lock_guard lock(mutex_);
  const Range range = taken_.extract(mapping.bytes().data()).mapped();
  const bool is_cleared =
      ::fallocate(segment_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  static_cast<off_t>(range.start), static_cast<off_t>(range.length)) == 0;
  const base::ReserveScope scope(base::UseReserve::always);
  if (is_cleared && reuses_) free_.add(range.start, range.length);
}

std::optional<std::uint64_t> Arena::offset_of(Bytes bytes) const noexcept {
  const std::lock_guard lock(mutex_);
  const auto after = taken_.upper_bound(bytes.data());
  if (after == taken_.begin()) return std::nullopt;
  const auto& [start, range] = *std::prev(after);
  const std::size_t within =
      reinterpret_cast<std::uintptr_t>(bytes.data()) - reinterpret_cast<std::uintptr_t>(start);
  if (within >= range.length || bytes.size() > range.length - within) return std::nullopt;
  return range.start + within;
}

void Arena::stop_reusing() noexcept {
  const std::lock_guard lock(mutex_);
  reuses_ = false;
}

}  // namespace oriel::pools
