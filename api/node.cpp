// Joining and leaving a job.
#include <exception>

#include "api/state.hpp"

namespace oriel {

Error detail::error(Errc cause, std::string_view what) {
  return {cause, fmt::format("{}: {}", what, make_error_code(cause).message())};
}

void detail::raise(Errc cause, std::string_view what) { throw error(cause, what); }

Node::Node(const Options& options)
    : state_(std::make_unique<detail::NodeState>(dataplane::Config::from(options))) {}

// After the barrier nobody needs anything but the frames in flight. A peer that does not
// acknowledge them within the linger has gone without its farewell getting through.
Node::~Node() {
  constexpr std::chrono::seconds linger(5);
  dataplane::Endpoint& endpoint = state_->member.endpoint();
  detail::Turn turn(state_->seat);
  if (std::uncaught_exceptions() <= state_->exceptions_at_start) {
    detail::finish_collective(turn, endpoint.world, endpoint.world.start_barrier(), {});
  }
  endpoint.peers.close();
  turn.wait(linger, [&] { return endpoint.peers.is_closed() ? success : Errc::would_block; });
}

Group& Node::world() noexcept { return state_->world; }

bool Node::poll() noexcept { return detail::Turn(state_->seat).poll(); }

Counters Node::counters() const noexcept {
  const detail::Turn turn(state_->seat);
  return state_->member.counters();
}

const char* version() noexcept { return ORIEL_VERSION; }

}  // namespace oriel
