// Making and freeing windows.
#include <exception>

#include "api/state.hpp"

namespace oriel::detail {
namespace {

using transport::Le64;

/// What each rank tells the others when a window is made.
struct Announcement {
  Le64 bytes;
  Le64 key;
  Le64 element_size;
  Le64 error;
};

rma::Host& host_of(const WindowState& window) { return window.group.node.member.endpoint().host; }

// The window is served before the others learn its key, so no access can come too early.
MadeWindow make_window(std::unique_ptr<WindowState> window, Errc own_error, Deadline deadline) {
  collective::Group& group = window->group.group;
  std::vector<Announcement> all(group.place().size);
  Turn turn(window->group.node.seat);
  host_of(*window).expose(window->exposure);
  const Announcement mine{window->exposure.memory.size(), window->exposure.key,
                          window->layout.element_size, static_cast<std::uint64_t>(own_error)};
  try {
    const Errc started = group.start_allgather(std::as_bytes(std::span(&mine, 1)),
                                               std::as_writable_bytes(std::span(all)));
    const Errc outcome = finish_collective(turn, group, started, deadline);
    if (outcome != success) throw collective_error(group, outcome, "making a window");
    for (std::size_t rank = 0; rank < all.size(); ++rank) {
      if (all[rank].error != 0) {
        raise(static_cast<Errc>(all[rank].error.value()),
              fmt::format("making a window failed on rank {}", rank));
      }
      if (all[rank].element_size != all[0].element_size) {
        throw Error(Errc::invalid_argument,
                    fmt::format("a window's elements differ in size on ranks 0 and {}; give all "
                                "ranks one element type",
                                rank));
      }
      window->layout.parts.push_back({all[rank].bytes, all[rank].key});
    }
  } catch (...) {
    host_of(*window).withdraw(window->exposure);
    throw;
  }
  void* base = window->exposure.memory.data();
  return {window.release(), base};
}

std::unique_ptr<WindowState> new_window(Group& group, std::size_t element_size) {
  std::unique_ptr<WindowState> window(new WindowState{Handles::state(group)});
  window->layout.element_size = element_size;
  return window;
}

// The barrier would pass the writes of epochs that are finishing in the background.
Errc wait_until_unused(Turn& turn, WindowState& window, Deadline deadline) {
  const rma::Guest& guest = window.group.node.member.endpoint().guest;
  collective::Group& group = window.group.group;
  const Errc outcome = turn.wait(
      deadline, [&] { return guest.is_finishing(&window.layout) ? Errc::would_block : success; });
  if (outcome == success) return finish_collective(turn, group, group.start_barrier(), deadline);
  group.abandon();
  return outcome;
}

void close(WindowState& window) {
  host_of(window).withdraw(window.exposure);
  window.freed = true;
  if (window.open_epochs == 0) delete &window;
}

}  // namespace

WindowState& live(WindowState* window) {
  if (window == nullptr) raise(Errc::window_freed, "call on a Window");
  return *window;
}

void throw_unreported(WindowState& window) {
  if (window.unreported) throw Error(*std::exchange(window.unreported, std::nullopt));
}

MadeWindow allocate_window(Group& group, std::size_t count, std::size_t element_size,
                           Deadline deadline) {
  auto window = new_window(group, element_size);
  std::size_t bytes = 0;
  if (count != 0 && !__builtin_mul_overflow(count, element_size, &bytes)) {
    window->owned_memory = pools::Mapping::anonymous(bytes);
    window->exposure.memory = window->owned_memory.bytes();
  }
  const bool refused = count != 0 && window->exposure.memory.empty();
  return make_window(std::move(window), refused ? Errc::out_of_memory : success, deadline);
}

MadeWindow create_window(Group& group, void* base, std::size_t count, std::size_t element_size,
                         Deadline deadline) {
  auto window = new_window(group, element_size);
  const bool refused = count != 0 && base == nullptr;
  if (!refused) window->exposure.memory = {static_cast<std::byte*>(base), count * element_size};
  return make_window(std::move(window), refused ? Errc::invalid_argument : success, deadline);
}

void free_window(WindowState*& window, Deadline deadline) {
  collective::Group& group = live(window).group.group;
  Turn turn(window->group.node.seat);
  if (window->open_epochs != 0) {
    throw Error(Errc::invalid_argument, "the window has an open epoch; unlock it before freeing");
  }
  const std::optional<Error> unreported = window->unreported;
  const Errc outcome = wait_until_unused(turn, *window, deadline);
  close(*std::exchange(window, nullptr));
  if (unreported) throw Error(*unreported);
  if (outcome != success) throw collective_error(group, outcome, "freeing a window");
}

void drop_window(WindowState* window) noexcept {
  collective::Group& group = window->group.group;
  Turn turn(window->group.node.seat);
  if (std::uncaught_exceptions() > window->exceptions_at_start) {
    group.abandon();
  } else {
    wait_until_unused(turn, *window, {});
  }
  close(*window);
}

std::size_t window_size(WindowState* window, Rank rank) {
  const rma::Layout& layout = live(window).layout;
  if (static_cast<std::size_t>(rank) >= layout.parts.size()) {
    raise(Errc::invalid_rank,
          fmt::format("the window's size at rank {} in a group of {}", rank, layout.parts.size()));
  }
  return layout.parts[rank].bytes / layout.element_size;
}

// Operations are applied during turns, so taking one orders them with this thread.
void sync_window(WindowState* window) {
  Turn turn(live(window).group.node.seat);
  throw_unreported(*window);
  turn.poll();
}

}  // namespace oriel::detail
