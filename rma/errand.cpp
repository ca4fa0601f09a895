#include "rma/errand.hpp"

#include "rma/access.hpp"

namespace oriel::rma {

Errand& Errands::begin(Access& access, Rank target, bool is_held) {
  Errand& errand = pool_.acquire();
  errand.owner = this;
  errand.watcher = nullptr;
  errand.done = errand.orphaned = errand.was_refused = false;
  errand.error = success;
  errand.status.source = target;
  errand.access = &access;
  errand.is_held = is_held;
  errand.result = {};
  errand.awaited = errand.still_to_get = 0;
  return errand;
}

void Errands::end(Errand& errand) noexcept {
  errand.running_hook.unlink();
  errand.result_shape.reset();
  errand.access = nullptr;
  if (!errand.is_held) pool_.release(errand);
}

void Errands::give_up(match::Foreign& request) noexcept {
  auto& errand = static_cast<Errand&>(request);
  errand.is_held = false;
  errand.access->give_back(errand);
}

void Errands::release(match::Foreign& request) noexcept {
  auto& errand = static_cast<Errand&>(request);
  errand.is_held = false;
  if (errand.access == nullptr) pool_.release(errand);
}

}  // namespace oriel::rma
