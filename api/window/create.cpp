// Making a window: the ranks agree on it, and on the paths to its parts.
#include <algorithm>
#include <limits>
#include <memory>

#include "api/window/collectives.hpp"
#include "api/window/offload.hpp"
#include "api/window/options.hpp"
#include "pools/segment.hpp"
#include "rma/mapped/host_segment.hpp"
#include "transport/rdma/rdma_format.hpp"

namespace oriel::detail {
namespace {

using transport::Le32;
using transport::Le64;

constexpr const char* making = "making a window";

/// What each rank tells the others.
struct Announcement {
  Le64 bytes;
  Le64 key;
  Le64 element_size;
  Le32 unit;
  Le32 flavour;
  Vote vote;
  transport::WirePlace control;  ///< Of the hardware path. Its address is 0 if the rank has none.
  transport::WirePlace memory;
};

/// A member of the group that shares memory with this rank, or this rank itself.
struct LocalRank {
  Rank rank;
  drivers::Slot slot;
};

std::optional<Error> find_memory(WindowState& window, const WindowPlan& plan) {
  std::size_t bytes = 0;
  const bool overflows = __builtin_mul_overflow(plan.count, plan.element_size, &bytes);
  if (plan.flavour == Flavour::dynamic) {
    window.own.attached = std::make_unique<rma::AttachedMemory>();
  } else if (plan.flavour == Flavour::created) {
    if (overflows || (plan.base == nullptr && bytes != 0)) {
      return Error(Errc::invalid_argument, "a window over the program's memory needs an address");
    }
    window.own.memory = {static_cast<std::byte*>(plan.base), bytes};
  } else {
    return allocate_part(window, plan.count);
  }
  return std::nullopt;
}

// Ranks that all share memory have no use for a device. Needs the engine.
std::optional<Error> pin_part(WindowState& window) {
  dataplane::Runtime& runtime = window.node->runtime;
  drivers::rdma::Device* device = runtime.device();
  if (device == nullptr || !device->caps().has_atomics) return std::nullopt;
  std::vector<Rank> origins(window.group.size());
  for (Rank rank = 0; rank < window.group.size(); ++rank)
    origins[rank] = window.group.job_rank(rank);
  const auto is_neighbour = [&](Rank rank) {
    return runtime.neighbours()->slot_of(rank).has_value();
  };
  if (runtime.neighbours() != nullptr && std::ranges::all_of(origins, is_neighbour))
    return std::nullopt;
  window.own.pinned = rma::RegisteredPart::make(*device, window.own.memory, std::move(origins));
  if (window.own.pinned) return std::nullopt;
  return error(Errc::cannot_pin, fmt::format("{} of {} bytes failed on rank {}", making,
                                             window.own.memory.size(), window.group.rank()));
}

void choose_hardware(WindowState& window, std::span<const Announcement> all) {
  if (std::ranges::any_of(all, [](const Announcement& one) { return one.control.address == 0; })) {
    if (window.own.pinned) window.node->executor.call([&window] { window.own.pinned.reset(); });
    return;
  }
  for (const Announcement& one : all) {
    rma::RemotePart& part = window.view.remote.emplace_back(
        rma::RemotePart{one.control.place(), one.memory.place(), nullptr});
    if (window.flavour != Flavour::dynamic) continue;
    part.regions =
        std::make_shared<rma::RegionMirror>(part.control + offsetof(rma::ControlBlock, regions));
  }
}

void check_alike(std::span<const Announcement> all) {
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    const bool is_same_flavour = all[rank].flavour == all[0].flavour;
    if (is_same_flavour && all[rank].element_size == all[0].element_size) continue;
    throw Error(Errc::invalid_argument,
                fmt::format("a window's {} on ranks 0 and {}; make the same call on all ranks",
                            is_same_flavour ? "elements differ in size" : "kind differs", rank));
  }
}

// The part is served before the others learn its key, so no access can come too early.
void announce(WindowState& window, const WindowOptions& options, const std::optional<Error>& fault,
              Deadline deadline) {
  const rma::RegisteredPart* pinned = window.own.pinned.get();
  const Announcement mine{
      window.own.memory.size(),
      window.own.key,
      window.element_size,
      static_cast<std::uint32_t>(*options.displacement_unit),
      static_cast<std::uint32_t>(window.flavour),
      vote_for(options, fault),
      transport::WirePlace::of(pinned != nullptr ? pinned->control() : pools::RemoteAddress()),
      transport::WirePlace::of(pinned != nullptr ? pinned->memory() : pools::RemoteAddress())};
  const std::vector<Announcement> all =
      exchange(window, mine, Call::Kind::make_window, making, deadline);
  std::vector<Vote> votes(all.size());
  std::ranges::transform(all, votes.begin(), &Announcement::vote);
  count_votes(votes, fault, making);
  check_alike(all);
  for (Rank rank = 0; rank < window.group.size(); ++rank) {
    window.view.parts.push_back({.peer = window.group.job_rank(rank),
                                 .key = all[rank].key,
                                 .bytes = window.flavour == Flavour::dynamic
                                              ? std::numeric_limits<std::uint64_t>::max()
                                              : all[rank].bytes.value(),
                                 .unit = all[rank].unit});
  }
  choose_hardware(window, all);
}

std::vector<LocalRank> lodgers_of(const WindowState& window) {
  std::vector<LocalRank> lodgers;
  const drivers::Neighbours* neighbours = window.node->runtime.neighbours();
  if (neighbours == nullptr || is_for_dataplane(window)) return lodgers;
  for (Rank rank = 0; rank < window.group.size(); ++rank) {
    if (const auto slot = neighbours->slot_of(window.view.parts[rank].peer)) {
      lodgers.push_back({rank, *slot});
    }
  }
  return lodgers;
}

// The first lodger makes the segment and hands it round, even if it is empty for a failure. A
// lodger that has gone is left for the collective that follows to find.
Errc share_segment(WindowState& window, std::span<const LocalRank> lodgers, std::size_t size,
                   base::Descriptor& segment, Deadline deadline) {
  drivers::Neighbours& neighbours = *window.node->runtime.neighbours();
  const std::uint64_t key = window.view.parts[lodgers.front().rank].key;
  const bool leads = lodgers.front().rank == window.group.rank();
  if (leads) segment = pools::make_segment("oriel-window", size);
  std::size_t next = 1;
  return window.node->executor.run(deadline, [&] {
    if (const Errc cause = window.signals->breakage(); cause != success) return cause;
    if (!leads) return neighbours.collect(lodgers.front().slot, key, segment);
    for (; next < lodgers.size(); ++next) {
      if (neighbours.offer(lodgers[next].slot, key, segment) == Errc::would_block) {
        return Errc::would_block;
      }
    }
    return success;
  });
}

// Needs the engine.
void bind_parts(WindowState& window, std::span<const LocalRank> lodgers,
                const rma::HostSegment& plan) {
  NodeState& node = *window.node;
  const drivers::Neighbours* neighbours = node.runtime.neighbours();
  const rma::LocalProcess tenant{*neighbours->slot_of(node.runtime.endpoint().peers.rank()),
                                 neighbours};
  const bool has_strangers = std::ssize(lodgers) < window.group.size();
  for (std::size_t index = 0; index < lodgers.size(); ++index) {
    const bool is_own = lodgers[index].rank == window.group.rank();
    rma::TargetRegion& region = is_own ? window.own : window.neighbours.emplace_back();
    region.is_own = is_own;
    region.credit = window.own.credit;
    region.atomics.by_word = window.own.atomics.by_word;
    plan.bind(region, index, window.memory.bytes().data(), tenant);
    if (!is_own) node.runtime.endpoint().target_side.expose(region);
    rma::Part& part = window.view.parts[lodgers[index].rank];
    part.mapped = &region;
    part.needs_polling = (is_own && has_strangers) || !node.executor.has_async_progress();
  }
}

Errc map_parts(WindowState& window, std::span<const LocalRank> lodgers, Deadline deadline) {
  using Packing = rma::HostSegment::Packing;
  std::vector<std::size_t> sizes;
  sizes.reserve(lodgers.size());
  for (const LocalRank& lodger : lodgers) sizes.push_back(window.view.parts[lodger.rank].bytes);
  const auto plan = rma::HostSegment::plan(
      sizes, std::ranges::max(lodgers, {}, &LocalRank::slot).slot + 1,
      window.flavour == Flavour::shared ? Packing::end_to_end : Packing::page_aligned);
  if (!plan) return Errc::out_of_memory;

  base::Descriptor segment;
  const Errc outcome = share_segment(window, lodgers, plan->size(), segment, deadline);
  if (outcome != success) return outcome;
  pools::Mapping memory = pools::Mapping::shared(segment, plan->size());
  if (memory.bytes().empty()) return Errc::out_of_memory;
  window.node->executor.call([&] {
    std::swap(window.memory, memory);
    bind_parts(window, lodgers, *plan);
  });
  return success;
}

// Nobody uses the window before it has every rank's vote, which each casts once it has mapped.
void share_memory(WindowState& window, const WindowOptions& options, Deadline deadline) {
  const std::vector<LocalRank> lodgers = lodgers_of(window);
  const int size = window.group.size();
  if (window.flavour == Flavour::shared && size > 1 && std::ssize(lodgers) < size) {
    throw Error(Errc::invalid_argument,
                "a shared window's ranks must all share memory; use a wire that includes shm, and "
                "a group from split_by_host");
  }
  if (!window.view.remote.empty()) return;
  const Errc outcome = lodgers.empty() ? success : map_parts(window, lodgers, deadline);
  std::optional<Error> fault;
  if (outcome != success) fault = error(outcome, "mapping a window's parts");
  count_votes(exchange(window, vote_for(options, fault), Call::Kind::make_window, making, deadline),
              fault, making);
}

}  // namespace

MadeWindow make_window(Group& group, const WindowPlan& plan, const WindowOptions& options,
                       Deadline deadline) {
  NodeState& node = Handles::state(group).node;
  node.messaging->require(dataplane::Messaging::Feature::windows);
  WindowOptions defaults = node.windows.defaults;
  defaults.displacement_unit = plan.element_size;
  const WindowOptions chosen = overlay(defaults, options);

  auto made = std::make_unique<WindowState>();
  WindowState& window = *made;
  window.node = &node;
  window.group =
      derive_group(Handles::state(group), 0, 0, Call::Kind::make_window, making, deadline);
  window.flavour = plan.flavour;
  window.element_size = plan.element_size;
  window.own.atomics.by_word = *chosen.word_atomics;
  std::optional<Error> fault = fault_in(chosen);
  if (!fault) fault = find_memory(window, plan);
  node.executor.call([&] {
    node.windows.sweep();
    window.signals.emplace(Handles::state(window.group).group());
    put_in_force(window, chosen);
    if (!fault) fault = pin_part(window);
    node.runtime.endpoint().target_side.expose(window.own);
    lodge(window);
    node.windows.add(*made.release());
  });

  try {
    announce(window, chosen, fault, deadline);
    if (plan.flavour == Flavour::allocated || plan.flavour == Flavour::shared) {
      share_memory(window, chosen, deadline);
    }
  } catch (...) {
    node.executor.call([&] { node.windows.close(window); });
    throw;
  }
  return {&window, window.own.memory.data()};
}

}  // namespace oriel::detail
