// Handing a rank's state over, and getting it back.
#include "api/recovery/decision.hpp"
#include "base/call_system.hpp"

namespace oriel {

using recovery::Incarnation;

std::optional<std::vector<std::byte>> Node::restore() {
  using namespace detail::logged;
  if (state_->has_restored) {
    throw Error(Errc::invalid_argument, "restore has been called already; call it once");
  }
  std::optional<std::vector<std::byte>> saved;
  if (state_->warden) {
    const Turn turn(*state_);
    saved = state_->executor.call(
        command(*state_, [](Incarnation& session) { return session.restore(); }));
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
  const recovery::Checkpoint checkpoint = state_->executor.call(
      command(*state_, [](Incarnation& session) { return session.prepare_checkpoint(); }));
  base::call_system(
      [&] { checkpoint.write(state_->warden->session().checkpoint_path(), state.bytes()); });
  state_->executor.call(
      command(*state_, [&](Incarnation& session) { session.on_checkpoint(checkpoint); }));
}

}  // namespace oriel
