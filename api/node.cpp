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

// After the barrier nobody needs anything but the frames and works in flight. A peer that does not
// acknowledge them within the linger has gone without its farewell getting through.
Errc detail::leave(NodeState& node, std::optional<Deadline> deadline) {
  constexpr std::chrono::seconds linger(5);
  if (std::exchange(node.has_left, true)) return success;
  const std::string left_open = node.seat.call([&node] {
    Handles::release(node.world);
    return node.windows.abandon_open();
  });
  if (!left_open.empty()) std::fprintf(stderr, "oriel: %s\n", left_open.c_str());
  const Errc outcome = deadline ? try_barrier(node.world_state, *deadline) : success;
  transport::Peers& peers = node.member.endpoint().peers;
  const rma::Guest& guest = node.member.endpoint().guest;
  node.seat.run(linger, [&guest] { return guest.is_busy() ? Errc::would_block : success; });
  node.seat.call([&node, &peers] {
    node.windows.close_all();
    peers.close();
  });
  node.seat.run(linger, [&peers] { return peers.is_closed() ? success : Errc::would_block; });
  return outcome;
}

Node::~Node() {
  const bool waits = std::uncaught_exceptions() <= state_->exceptions_at_start;
  detail::leave(*state_, waits ? std::optional(Deadline()) : std::nullopt);
}

Group& Node::world() noexcept { return state_->world; }

bool Node::poll() noexcept { return state_->seat.poll(); }

Registration Node::register_memory(Buffer memory) {
  Registration registration;
  if (memory.bytes().empty()) return registration;
  state_->seat.call([&] { registration.pin_ = state_->member.pin(memory.bytes()); });
  registration.node_ = state_.get();
  return registration;
}

Registration::~Registration() {
  if (pin_) node_->seat.call([this] { pin_.reset(); });
}

Counters Node::counters() const noexcept {
  return state_->seat.call([&member = state_->member] { return member.counters(); });
}

const char* version() noexcept { return ORIEL_VERSION; }

}  // namespace oriel
