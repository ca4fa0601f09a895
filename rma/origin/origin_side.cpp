// The requests of epochs that ended before they had their lock.
#include "rma/origin/origin_side.hpp"

namespace oriel::rma {
namespace {

bool waits_its_turn(LockKind kind) noexcept {
  return kind != LockKind::none && kind != LockKind::overtaking;
}

}  // namespace

void OriginSide::cancel_lock(OriginEpoch& access, const Window& window) {
  if (!access.begin_cancel()) return;
  if (!window.remote.empty()) return static_cast<HardwareEpoch&>(access).cancel_lock();
  auto& software = static_cast<SoftwareEpoch&>(access);
  const Part& part = window.parts[access.target()];
  if (part.mapped == nullptr) return software.ask_to_cancel(part.key);
  // Without a record, as it was asked for, so that other processes need not wait for a poll here.
  target_side_.visit(software.connection(), software.slot()).on_cancel(part.mapped->key);
}

// Only requests that `kind` would not pass at the target count, so the wait for them closes no
// cycle. Parts are compared, since a client may open one named window again and again.
bool OriginSide::has_too_many_finishing(const Part& part, LockKind kind) const noexcept {
  const auto is_ahead = [&](const OriginEpoch& access) {
    const Part& its = access.window->parts[access.target()];
    return its.peer == part.peer && its.key == part.key &&
           (access.kind() == kind || (waits_its_turn(access.kind()) && waits_its_turn(kind)));
  };
  return std::count_if(finishing_.begin(), finishing_.end(), is_ahead) >= max_finishing_epochs;
}

}  // namespace oriel::rma
