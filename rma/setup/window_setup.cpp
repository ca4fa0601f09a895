// What the ranks tell each other of a window, and what they must agree on.
#include "rma/setup/window_setup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "transport/rdma/rdma_format.hpp"

namespace oriel::rma {

std::optional<Error> check_ranges(const WindowOptions& options) {
  using Range = std::tuple<const char*, std::size_t, std::size_t, std::size_t>;
  for (const auto& [name, value, least, most] :
       {Range("coalescing_size", *options.coalescing_size, 0, max_coalescing_size),
        Range("receive_buffers", *options.receive_buffers, 1, max_receive_buffers),
        Range("displacement_unit", *options.displacement_unit, 1, UINT32_MAX)}) {
    if (value >= least && value <= most) continue;
    return Error(Errc::bad_option, fmt::format("the window option {} is {}; choose from {} to {}",
                                               name, value, least, most));
  }
  return std::nullopt;
}

/// A rank's error, if it has one, and the options that must be the same on all ranks.
struct WindowSetup::Vote {
  Le32 error;
  Le32 no_locks;
  Le32 word_atomics;
  Le32 receive_buffers;
};

struct WindowSetup::Announcement {
  Le64 bytes;
  Le64 key;
  Le64 element_size;
  Le32 unit;
  Le32 flavour;
  Vote vote;
  transport::WirePlace control;  ///< Of the hardware path. Its address is 0 if the rank has none.
  transport::WirePlace memory;
};

template <class Record>
std::vector<Record> WindowSetup::allgather(const Record& mine) {
  std::vector<Record> all(members().size());
  context_.exchange(std::as_bytes(std::span(&mine, 1)), std::as_writable_bytes(std::span(all)));
  return all;
}

// The part is served before the others learn its key, so no operation can come too early. And
// nobody uses a mapped window before the second vote, which each rank casts once it has mapped.
void WindowSetup::create(const detail::WindowPlan& plan, const WindowOptions& options) {
  window_.own.atomics.by_word = *options.word_atomics;
  own_error_ = check_ranges(options);
  if (!own_error_) find_memory(plan);
  with_engine([&] {
    window_.apply(options);
    if (!own_error_) register_part();
    window_.target_side->expose(window_.own);
    window_.offload();
  });
  announce(options);
  if (plan.flavour != Flavour::allocated && plan.flavour != Flavour::shared) return;

  const std::vector<LocalRank> locals = local_ranks();
  const int size = members().size();
  if (plan.flavour == Flavour::shared && size > 1 && std::ssize(locals) < size) {
    throw Error(Errc::invalid_argument,
                "a shared window's ranks must all share memory; use a wire that includes shm, and "
                "a group from split_by_host");
  }
  if (!window_.view.remote.empty()) return;
  const Errc outcome = locals.empty() ? success : map_parts(locals);
  if (outcome != success) own_error_ = context_.error(outcome, "mapping a window's parts");
  count_votes(allgather(vote_for(options)));
}

// The window takes the hardware path if every rank has registered its part.
void WindowSetup::announce(const WindowOptions& options) {
  using transport::WirePlace;
  TargetRegion& own = window_.own;
  const std::vector<Announcement> all = allgather(
      Announcement{own.memory.size(), own.key, window_.element_size,
                   static_cast<std::uint32_t>(*options.displacement_unit),
                   static_cast<std::uint32_t>(window_.flavour), vote_for(options),
                   WirePlace::of(own.registered ? own.registered->control() : RemoteAddress()),
                   WirePlace::of(own.registered ? own.registered->memory() : RemoteAddress())});
  std::vector<Vote> votes(all.size());
  std::ranges::transform(all, votes.begin(), &Announcement::vote);
  count_votes(votes);

  const bool is_dynamic = window_.flavour == Flavour::dynamic;
  const bool uses_hardware =
      std::ranges::all_of(all, [](const Announcement& one) { return one.control.address != 0; });
  for (Rank rank = 0; rank < members().size(); ++rank) {
    const Announcement& one = all[rank];
    const bool is_same_flavour = one.flavour == all[0].flavour;
    if (!is_same_flavour || one.element_size != all[0].element_size) {
      throw Error(Errc::invalid_argument,
                  fmt::format("a window's {} on ranks 0 and {}; make the same call on all ranks",
                              is_same_flavour ? "elements differ in size" : "kind differs", rank));
    }
    window_.view.parts.push_back(
        {members().job_rank(rank), one.key, is_dynamic ? UINT64_MAX : one.bytes.value(), one.unit});
    if (!uses_hardware) continue;
    const RemoteAddress log = one.control.place() + offsetof(ControlBlock, regions);
    window_.view.remote.push_back({one.control.place(), one.memory.place(),
                                   is_dynamic ? std::make_shared<RegionMirror>(log) : nullptr});
  }
  if (!uses_hardware && own.registered) with_engine([&own] { own.registered.reset(); });
}

// The barrier keeps each origin from using a credit that its target has not raised yet.
void WindowSetup::change_options(const WindowOptions& before, const WindowOptions& after) {
  own_error_ = check_ranges(after);
  if (before.word_atomics != after.word_atomics ||
      before.displacement_unit != after.displacement_unit) {
    own_error_.emplace(
        Errc::bad_option,
        "word_atomics and displacement_unit cannot change; set them when making the window");
  }
  count_votes(allgather(vote_for(after)));
  with_engine([&] {
    window_.apply(after);
    window_.offload();
  });
  context_.exchange({}, {});
}

WindowSetup::Vote WindowSetup::vote_for(const WindowOptions& options) const {
  return {static_cast<std::uint32_t>(own_error_ ? own_error_->code().value() : 0),
          static_cast<std::uint32_t>(*options.no_locks),
          static_cast<std::uint32_t>(*options.word_atomics),
          static_cast<std::uint32_t>(*options.receive_buffers)};
}

void WindowSetup::count_votes(std::span<const Vote> votes) const {
  if (own_error_) throw Error(*own_error_);
  for (std::size_t rank = 0; rank < votes.size(); ++rank) {
    if (votes[rank].error == 0) continue;
    throw context_.error(static_cast<Errc>(votes[rank].error.value()),
                         fmt::format("{} failed on rank {}", context_.call, rank));
  }
  for (std::size_t rank = 1; rank < votes.size(); ++rank) {
    for (const auto& [name, option] :
         {std::pair("no_locks", &Vote::no_locks), std::pair("word_atomics", &Vote::word_atomics),
          std::pair("receive_buffers", &Vote::receive_buffers)}) {
      if (votes[rank].*option == votes[0].*option) continue;
      throw Error(Errc::bad_option,
                  fmt::format("{}: the option {} differs on ranks 0 and {}; give all one value",
                              context_.call, name, rank));
    }
  }
}

void WindowSetup::serve(std::string_view name, std::size_t count, oriel::Rights rights,
                        const WindowOptions& options) {
  allocate(count);
  if (own_error_) throw Error(*own_error_);
  TargetRegion& own = window_.own;
  own.name = name;
  own.is_read_only = rights == oriel::Rights::read_only;
  own.atomics.by_word = *options.word_atomics;
  with_engine([&] {
    if (window_.target_side->regions().by_name.contains(own.name)) {
      throw Error(Errc::invalid_argument,
                  fmt::format("this node already serves a window named '{}'", name));
    }
    window_.apply(options);
    window_.target_side->expose(own);
    window_.offload();
    add_servers_part(own.key, own.memory.size());
  });
}

// The server chooses the options that both sides depend on.
void WindowSetup::open(const NameReply& reply, WindowOptions options) {
  options.word_atomics = reply.by_word != 0;
  options.receive_buffers = std::clamp<std::size_t>(reply.receive_buffers, 1, max_receive_buffers);
  with_engine([&] {
    window_.apply(options);
    add_servers_part(reply.key, reply.bytes);
  });
}

void WindowSetup::add_servers_part(std::uint64_t key, std::uint64_t bytes) {
  const auto unit = static_cast<std::uint32_t>(*window_.options.displacement_unit);
  window_.view.parts.push_back({transport::server_rank, key, bytes, unit});
}

}  // namespace oriel::rma
