// Joining and leaving a job.
#include <cstdio>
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
  detail::NodeState& node = *state_;
  const std::string left_open = node.seat.call([&node] {
    detail::Handles::release(node.world);
    return node.windows.close_all();
  });
  if (!left_open.empty()) std::fprintf(stderr, "oriel: %s\n", left_open.c_str());
  if (std::uncaught_exceptions() <= node.exceptions_at_start) {
    detail::try_barrier(node.world_state, {});
  }
  transport::Peers& peers = node.member.endpoint().peers;
  node.seat.call([&peers] { peers.close(); });
  node.seat.run(linger, [&peers] { return peers.is_closed() ? success : Errc::would_block; });
}

Group& Node::world() noexcept { return state_->world; }

bool Node::poll() noexcept { return state_->seat.poll(); }

Counters Node::counters() const noexcept {
  return state_->seat.call([&member = state_->member] { return member.counters(); });
}

const char* version() noexcept { return ORIEL_VERSION; }

}  // namespace oriel
