// An endpoint's errands of one kind. Each goes back to the pool once it is over and nobody holds
// it.
#pragma once

#include "match/message_store.hpp"
#include "pools/object_pool.hpp"
#include "rma/origin/origin_epoch.hpp"

namespace oriel::rma {

template <std::derived_from<PendingOp> Kind>
class PendingOpPool final : match::Foreign::Owner {
 public:
  explicit PendingOpPool(match::MessageStore& store) noexcept : store_(store) {}

  /// The caller sets what `Kind` adds to `PendingOp`.
  Kind& begin(OriginEpoch& access, bool is_held) {
    Kind& errand = pool_.acquire();
    errand.owner = this;
    errand.watcher = nullptr;
    errand.done = errand.orphaned = false;
    errand.error = success;
    errand.status.source = access.target();
    errand.access = &access;
    errand.is_held = is_held;
    return errand;
  }
  /// Tells its holder, unless that has been done.
  void complete(Kind& errand, Errc outcome) noexcept {
    if (errand.is_held && !errand.done) store_.finish(errand, outcome);
  }
  void end(Kind& errand) noexcept {
    errand.running_hook.unlink();
    errand.access = nullptr;
    if (!errand.is_held) pool_.release(errand);
  }

 private:
  void give_up(match::Foreign& request) noexcept override {
    auto& errand = static_cast<Kind&>(request);
    errand.is_held = false;
    errand.access->give_back(errand);
  }
  void release(match::Foreign& request) noexcept override {
    auto& errand = static_cast<Kind&>(request);
    errand.is_held = false;
    if (errand.access == nullptr) pool_.release(errand);
  }

  match::MessageStore& store_;
  pools::ObjectPool<Kind> pool_;
};

}  // namespace oriel::rma
