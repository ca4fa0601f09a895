// An endpoint's errands of one kind. Each goes back to the pool once it is over and nobody holds
// it.
#pragma once

#include "base/completion.hpp"
#include "pools/object_pool.hpp"
#include "rma/origin/origin_epoch.hpp"

namespace oriel::rma {

template <std::derived_from<PendingOp> Kind>
class PendingOpPool final : base::Completion::Owner {
 public:
  /// The caller sets what `Kind` adds to `PendingOp`.
  Kind& begin(OriginEpoch& access, bool is_held) {
    Kind& errand = pool_.acquire();
    errand.start(base::Completion::Kind::window, *this);
    errand.watcher = nullptr;
    errand.status.source = access.target();
    errand.access = &access;
    errand.is_held = is_held;
    return errand;
  }
  /// Tells its holder, unless that has been done.
  void complete(Kind& errand, Errc outcome) noexcept {
    if (errand.is_held && !errand.done) errand.finish(outcome);
  }
  void end(Kind& errand) noexcept {
    errand.running_hook.unlink();
    errand.access = nullptr;
    if (!errand.is_held) pool_.release(errand);
  }

 private:
  void give_up(base::Completion& request) noexcept override {
    if (request.done) return release(request);
    auto& errand = static_cast<Kind&>(request);
    errand.is_held = false;
    errand.access->give_back(errand);
  }
  void release(base::Completion& request) noexcept override {
    auto& errand = static_cast<Kind&>(request);
    errand.is_held = false;
    if (errand.access == nullptr) pool_.release(errand);
  }

  pools::ObjectPool<Kind> pool_;
};

}  // namespace oriel::rma
