// Handing a rank's state over, and getting it back.
#include "api/recovery/decision.hpp"
#include "pools/call_system.hpp"

namespace oriel {

using recovery::Session;

std::optional<std::vector<std::byte>> Node::restore() {
  using namespace detail::logged;
  if (state_->has_restored) {
    throw Error(Errc::invalid_argument, "restore has been called already; call it once");
  }
  std::optional<std::vector<std::byte>> saved;
  if (state_->warden) {
    const Turn turn(*state_);
    saved = state_->seat.call(command(*state_, [](Session& session) { return session.restore(); }));
  }
  state_->has_restored = true;
  return saved;
}

// The file is written without the engine, which goes on serving the other ranks.
void Node::checkpoint(ConstBuffer state) {
  using namespace detail::logged;
  if (!state_->has_restored) {
    throw Error(
        Errc::invalid_argument,
        "a checkpoint before restore; call restore where a restart is to take up the state");
  }
  if (!state_->warden) return;
  const Turn turn(*state_);
  const recovery::Checkpoint checkpoint = state_->seat.call(
      command(*state_, [](Session& session) { return session.prepare_checkpoint(); }));
  pools::call_system(
      [&] { checkpoint.write(state_->warden->session().checkpoint_path(), state.bytes()); });
  state_->seat.call(command(*state_, [&](Session& session) { session.on_checkpoint(checkpoint); }));
}

}  // namespace oriel
