// A window's options: their checks, the ranks' agreement on them, and their effect.
#pragma once

#include <optional>
#include <span>

#include "api/state.hpp"

namespace oriel::detail {

/// What a rank tells the others of a collective change to a window.
struct Vote {
  transport::Le32 error;
  transport::Le32 no_locks;
  transport::Le32 word_atomics;
  transport::Le32 receive_buffers;
};

/// `base`, with the fields that `changes` sets.
WindowOptions overlay(const WindowOptions& base, const WindowOptions& changes);
std::optional<Error> fault_in(const WindowOptions& options);

Vote vote_for(const WindowOptions& options, const std::optional<Error>& fault);
/// Throws, on every rank alike, if one has a fault or two disagree.
void count_votes(std::span<const Vote> votes, const std::optional<Error>& own_fault,
                 const char* call);

/// Needs the engine.
void put_in_force(WindowState& window, const WindowOptions& options) noexcept;

}  // namespace oriel::detail
