#include "drivers/rdma/link.hpp"

#include "drivers/rdma/device.hpp"

namespace oriel::drivers::rdma {

void Link::mark_open(bool places_in_order) noexcept {
  is_open_ = true;
  places_in_order_ = places_in_order;
  note_news();
}

void Link::fail(Errc cause) noexcept {
  if (error_ != success) return;
  error_ = cause;
  is_open_ = false;
  shut_down();
  frames.clear();
  memory.clear();
  note_news();
}

void Link::note_unposted() noexcept {
  if (!unposted_hook.is_linked()) device_.unposted_.push_back(*this);
}

void Link::note_news() noexcept {
  if (!news_hook.is_linked()) device_.news_.push_back(*this);
}

}  // namespace oriel::drivers::rdma
