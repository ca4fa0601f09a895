// The pool of an endpoint's pending operations on one path. Each returns to it once its epoch has
// finished with it and no request holds it.
#pragma once

#include "base/completion.hpp"
#include "pools/object_pool.hpp"
#include "rma/origin/origin_epoch.hpp"

namespace oriel::rma {

template <std::derived_from<PendingOp> Kind>
class PendingOpPool final : base::Completion::Owner {
 public:
  /// The caller sets what `Kind` adds to `PendingOp`.
  Kind& begin(OriginEpoch& epoch, bool is_held) {
    Kind& op = pool_.acquire();
    op.start(base::Completion::Kind::window, *this);
    op.watcher = nullptr;
    op.status.source = epoch.target();
    op.epoch = &epoch;
    op.is_held = is_held;
    return op;
  }
  /// Completes its request, if it has one that is not yet done.
  void complete(Kind& op, Errc outcome) noexcept {
    if (op.is_held && !op.done) op.finish(outcome);
  }
  void end(Kind& op) noexcept {
    op.running_hook.unlink();
    op.epoch = nullptr;
    if (!op.is_held) pool_.release(op);
  }

 private:
  void give_up(base::Completion& request) noexcept override {
    if (request.done) return release(request);
    auto& op = static_cast<Kind&>(request);
    op.is_held = false;
    op.epoch->return_buffers_of(op);
  }
  void release(base::Completion& request) noexcept override {
    auto& op = static_cast<Kind&>(request);
    op.is_held = false;
    if (op.epoch == nullptr) pool_.release(op);
  }

  pools::ObjectPool<Kind> pool_;
};

}  // namespace oriel::rma
