// A session's checkpoints. What comes before `restore` is the prologue, which every life replays.
#include "recovery/incarnation.hpp"

namespace oriel::recovery {

void Incarnation::check_at_rest(const char* call) const {
  if (operations_.in_use() == 0) return;
  throw Error(Errc::invalid_argument,
              fmt::format("{} with {} receives, synchronous sends or matched messages open, which "
                          "no restart could bring back; finish or cancel them first",
                          call, operations_.in_use()));
}

std::optional<std::vector<std::byte>> Incarnation::restore() {
  check_at_rest("restore");
  determinants_.end_prologue();
  receives_.is_in_prologue = false;
  prologue_contexts_ = next_context_;
  if (!restored_) return std::nullopt;
  receives_.count = restored_->receives;
  next_context_ = restored_->next_context;
  for (Rank peer = 0; peer < place_.size; ++peer) sends_.skip_to(peer, restored_->peers[peer].sent);
  restored_.reset();
  return std::move(restored_state_);
}

Checkpoint Incarnation::prepare_checkpoint() {
  check_at_rest("a checkpoint");
  if (later_circles_ != 0) {
    throw Error(Errc::invalid_argument,
                "a checkpoint with a group that was made after restore, which no restart could "
                "bring back; make lasting groups before restore, and destroy the others first");
  }
  Checkpoint checkpoint{determinants_.bookmark(), receives_.count, next_context_, {}};
  for (Rank peer = 0; peer < place_.size; ++peer) {
    checkpoint.peers.push_back({sends_.count(peer), receives_.from[peer].later});
  }
  return checkpoint;
}

void Incarnation::on_checkpoint(const Checkpoint& checkpoint) {
  determinants_.drop_before(checkpoint.bookmark);
  for (Rank peer = 0; peer < place_.size; ++peer) {
    if (!std::exchange(receives_.from[peer].has_news, false)) continue;
    for (const auto& [first, end] : checkpoint.peers[peer].received.runs()) {
      matchers_.notify(peer, ControlTag::needless, {first, end});
    }
  }
  matchers_.transmit();
}

}  // namespace oriel::recovery
