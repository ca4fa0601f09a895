// The checks of arguments that the calls on messages share.
#pragma once

#include "api/state.hpp"

namespace oriel::detail {

using SendMode = dataplane::Messaging::SendMode;

[[noreturn]] void refuse_rank(const Group& group, const char* call, Rank rank);

// An empty group has no ranks, so these checks refuse it at no further cost.

inline bool has_rank(const Group& group, Rank rank) noexcept {
  return static_cast<unsigned>(rank) < static_cast<unsigned>(group.size());
}
inline bool has_source(const Group& group, Rank source) noexcept {
  return has_rank(group, source) || (source == any_source && group.size() != 0);
}

[[noreturn]] void refuse_any_tag();

inline void check_send(const Group& group, Rank destination, Tag tag) {
  if (!has_rank(group, destination)) refuse_rank(group, "send to", destination);
  if (tag == any_tag) refuse_any_tag();
}
inline void check_source(const Group& group, const char* call, Rank source) {
  if (!has_source(group, source)) refuse_rank(group, call, source);
}

/// What a `Message` points to.
inline base::Completion& claim_in(void* state) {
  if (state == nullptr) {
    throw Error(Errc::invalid_argument, "the Message is empty; get one from matched_probe");
  }
  return *static_cast<base::Completion*>(state);
}

}  // namespace oriel::detail
