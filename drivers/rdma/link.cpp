#include "drivers/rdma/link.hpp"

#include "drivers/rdma/device.hpp"

namespace oriel::drivers::rdma {

void Link::mark_open(bool places_in_order) noexcept {
  is_open_ = true;
  places_in_order_ = places_in_order;
  mark_ready();
}

void Link::fail(Errc cause) noexcept {
  if (error_ != success) return;
  error_ = cause;
  is_open_ = false;
  shut_down();
  frames.clear();
  memory.clear();
  mark_ready();
}

void Link::note_unposted() noexcept {
  if (!unposted_hook.is_linked()) device_.unposted_.push_back(*this);
}

void Link::mark_ready() noexcept {
  if (!ready_hook.is_linked()) device_.ready_.push_back(*this);
}

}  // namespace oriel::drivers::rdma
