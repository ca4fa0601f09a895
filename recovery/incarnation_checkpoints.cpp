// An incarnation's checkpoints. The calls before `restore` are the prologue, which every
// incarnation replays, whether or not it has a checkpoint.
#include "recovery/incarnation.hpp"

namespace oriel::recovery {

void Incarnation::check_no_open_requests(const char* call) const {
  const std::size_t open = requests_.in_use() + open_collectives_;
  if (open == 0) return;
  throw Error(
      Errc::invalid_argument,
      fmt::format(
          "{} with {} receives, synchronous sends, collectives or matched messages open, which "
          "no restart could bring back; finish or cancel them first",
          call, open));
}

std::optional<std::vector<std::byte>> Incarnation::restore() {
  check_no_open_requests("restore");
  determinants_.end_prologue();
  receives_.is_in_prologue = false;
  prologue_contexts_ = next_context_;
  if (!restored_) return std::nullopt;
  receives_.count = restored_->receives;
  next_context_ = restored_->next_context;
  for (Rank peer = 0; peer < membership_.size; ++peer)
    sender_log_.skip_to(peer, restored_->peers[peer].sent);
  restored_.reset();
  return std::move(restored_state_);
}

Checkpoint Incarnation::prepare_checkpoint() {
  check_no_open_requests("a checkpoint");
  if (groups_since_restore_ != 0) {
    throw Error(Errc::invalid_argument,
                "a checkpoint with a group that was made after restore, which no restart could "
                "bring back; make lasting groups before restore, and destroy the others first");
  }
  Checkpoint checkpoint{determinants_.position(), receives_.count, next_context_, {}};
  for (Rank peer = 0; peer < membership_.size; ++peer) {
    checkpoint.peers.push_back({sender_log_.count(peer), receives_.from[peer].later});
  }
  return checkpoint;
}

void Incarnation::on_checkpoint(const Checkpoint& checkpoint) {
  determinants_.drop_before(checkpoint.position);
  for (Rank peer = 0; peer < membership_.size; ++peer) {
    if (!std::exchange(receives_.from[peer].has_unreported, false)) continue;
    for (const Interval& run : checkpoint.peers[peer].received) {
      matchers_.send_control(peer, ControlTag::checkpointed, {run.lower(), run.upper()});
    }
  }
  matchers_.transmit();
}

}  // namespace oriel::recovery
