// A new window's memory: allocating this rank's part, registering it, and mapping its neighbours'.
#include <fmt/format.h>

#include <algorithm>

#include "pools/segment.hpp"
#include "rma/mapped/host_segment.hpp"
#include "rma/setup/window_setup.hpp"

namespace oriel::rma {

void WindowSetup::find_memory(const detail::WindowPlan& plan) {
  std::size_t bytes = 0;
  if (plan.flavour == Flavour::dynamic) {
    window_.own.attached = std::make_unique<AttachedMemory>();
  } else if (plan.flavour != Flavour::created) {
    allocate(plan.count);
  } else if (__builtin_mul_overflow(plan.count, plan.element_size, &bytes) ||
             (plan.base == nullptr && bytes != 0)) {
    own_error_.emplace(Errc::invalid_argument,
                       "a window over the program's memory needs an address");
  } else {
    window_.own.memory = {static_cast<std::byte*>(plan.base), bytes};
  }
}

// A part that is to be shared starts out private too: the system checks that size against what it
// can provide, and would not check a segment's.
void WindowSetup::allocate(std::size_t count) {
  if (count == 0 && !context_.offloads) return;
  const std::string what =
      fmt::format("making a window of {} elements failed on rank {}", count, context_.rank);
  std::size_t bytes = 0;
  if (!__builtin_mul_overflow(count, window_.element_size, &bytes)) {
    window_.memory = pools::Mapping::anonymous(bytes);
  }
  window_.own.memory = window_.memory.bytes();
  if (window_.own.memory.empty() && count != 0) {
    own_error_ = context_.error(Errc::out_of_memory, what);
  } else if (context_.offloads) {
    try {
      window_.offloaded_memory = context_.allocate_shared(std::max<std::size_t>(bytes, 1), what);
      window_.own.memory = window_.offloaded_memory->bytes().first(bytes);
      window_.memory = pools::Mapping();
    } catch (const Error& refusal) {
      own_error_ = refusal;
    }
  }
}

// Ranks that all share memory have no use for a device. Needs the engine.
void WindowSetup::register_part() {
  if (context_.device == nullptr || !context_.device->caps().has_atomics) return;
  std::vector<Rank> origins(members().size());
  for (Rank rank = 0; rank < members().size(); ++rank) origins[rank] = members().job_rank(rank);
  const auto is_local = [this](Rank rank) {
    return context_.neighbours->slot_of(rank).has_value();
  };
  if (context_.neighbours != nullptr && std::ranges::all_of(origins, is_local)) return;
  TargetRegion& own = window_.own;
  own.registered = RegisteredPart::make(*context_.device, own.memory, std::move(origins));
  if (own.registered) return;
  own_error_ = context_.error(Errc::cannot_pin,
                              fmt::format("{} of {} bytes failed on rank {}", context_.call,
                                          own.memory.size(), context_.rank));
}

std::vector<WindowSetup::LocalRank> WindowSetup::local_ranks() const {
  std::vector<LocalRank> locals;
  if (context_.neighbours == nullptr || context_.offloads) return locals;
  for (Rank rank = 0; rank < members().size(); ++rank) {
    if (const auto slot = context_.neighbours->slot_of(members().job_rank(rank))) {
      locals.push_back({rank, *slot});
    }
  }
  return locals;
}

Errc WindowSetup::map_parts(std::span<const LocalRank> locals) {
  using Packing = HostSegment::Packing;
  std::vector<std::size_t> sizes;
  sizes.reserve(locals.size());
  for (const LocalRank& local : locals) sizes.push_back(window_.view.parts[local.rank].bytes);
  const auto plan = HostSegment::plan(
      sizes, std::ranges::max(locals, {}, &LocalRank::slot).slot + 1,
      window_.flavour == Flavour::shared ? Packing::end_to_end : Packing::page_aligned);
  if (!plan) return Errc::out_of_memory;

  base::Descriptor segment;
  if (const Errc outcome = share_segment(locals, plan->size(), segment); outcome != success)
    return outcome;
  pools::Mapping memory = pools::Mapping::shared(segment, plan->size());
  if (memory.bytes().empty()) return Errc::out_of_memory;

  const LocalProcess process{std::ranges::find(locals, context_.rank, &LocalRank::rank)->slot,
                             context_.neighbours};
  const bool has_remote_origins = std::ssize(locals) < members().size();
  with_engine([&] {
    std::swap(window_.memory, memory);
    for (std::size_t index = 0; index < locals.size(); ++index) {
      const bool is_own = locals[index].rank == context_.rank;
      TargetRegion& region = is_own ? window_.own : window_.neighbours.emplace_back();
      region.is_own = is_own;
      region.credit = window_.own.credit;
      region.atomics.by_word = window_.own.atomics.by_word;
      plan->bind(region, index, window_.memory.bytes().data(), process);
      if (!is_own) window_.target_side->expose(region);
      Part& part = window_.view.parts[locals[index].rank];
      part.mapped = &region;
      part.needs_polling = (is_own && has_remote_origins) || !context_.has_async_progress;
    }
  });
  return success;
}

// The first local rank makes the segment and sends it to the others, or an empty descriptor if it
// cannot. A rank that has gone is left for the vote that follows to find.
Errc WindowSetup::share_segment(std::span<const LocalRank> locals, std::size_t size,
                                base::Descriptor& segment) {
  drivers::Neighbours& neighbours = *context_.neighbours;
  const std::uint64_t key = window_.view.parts[locals.front().rank].key;
  const bool leads = locals.front().rank == context_.rank;
  if (leads) segment = pools::make_segment("oriel-window", size);
  std::size_t next = 1;
  const auto step = [&] {
    if (const Errc cause = window_.sync->revocation().cause; cause != success) return cause;
    if (!leads) return neighbours.collect(locals.front().slot, key, segment);
    while (next < locals.size() &&
           neighbours.offer(locals[next].slot, key, segment) != Errc::would_block)
      ++next;
    return next < locals.size() ? Errc::would_block : success;
  };
  return context_.run(std::ref(step));
}

}  // namespace oriel::rma
