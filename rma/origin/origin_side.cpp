// The requests of epochs that ended before they had their lock.
#include "rma/origin/origin_side.hpp"

namespace oriel::rma {
namespace {

bool waits_its_turn(LockKind kind) noexcept {
  return kind != LockKind::none && kind != LockKind::overtaking;
}

}  // namespace

void OriginSide::cancel_lock(OriginEpoch& epoch, const Window& window) {
  if (!epoch.begin_cancel()) return;
  if (!window.remote.empty()) {
    epoch.is_withdrawing = static_cast<HardwareEpoch&>(epoch).cancel_lock();
    return;
  }
  auto& software = static_cast<SoftwareEpoch&>(epoch);
  const Part& part = window.parts[epoch.target()];
  if (part.mapped == nullptr) return software.ask_to_cancel(part.key);
  // A direct call, as the request was, so that other processes need not wait for a poll here.
  target_side_.epoch_for(software.connection(), software.slot()).on_cancel(part.mapped->key);
  epoch.is_withdrawing = true;
}

// Only requests that `kind` would not pass at the target count, so the wait for them closes no
// cycle. Parts are compared, since a client may open one named window again and again.
bool OriginSide::has_too_many_finishing(const Part& part, LockKind kind) const noexcept {
  const auto is_ahead = [&](const OriginEpoch& epoch) {
    const Part& its = epoch.window->parts[epoch.target()];
    return its.peer == part.peer && its.key == part.key &&
           (epoch.kind() == kind || (waits_its_turn(epoch.kind()) && waits_its_turn(kind)));
  };
  return std::count_if(finishing_.begin(), finishing_.end(), is_ahead) >= max_finishing_epochs;
}

}  // namespace oriel::rma
