#include "collective/algorithms/schedule.hpp"

#include <algorithm>

#include "base/heap.hpp"

namespace oriel::collective {
namespace {

// The least and the greatest of the calls, so that in the end all ranks name the same two. A block
// whose size is disputed is passed on as it is.
Mismatch merge_calls(const Mismatch& own, const Mismatch& partners) noexcept {
  if (own.one.call.kind == Call::Kind::block_to) return own;
  if (partners.one.call.kind == Call::Kind::block_to) return partners;
  const auto is_less = [](const RankCall& a, const RankCall& b) {
    return std::memcmp(&a, &b, sizeof a) < 0;
  };
  return {std::min(own.one, partners.one, is_less), std::max(own.other, partners.other, is_less)};
}

}  // namespace

void Schedule::reset(const RankCall& call, const detail::Combiner& combiner) noexcept {
  actions_.clear();
  combiner_ = &combiner;
  rank_ = call.rank;
  calls_ = {call, call};
  if (blocks_.size() > 1) blocks_.erase(blocks_.begin(), blocks_.end() - 1);
  used_ = 0;
}

// A new block also has room for all that was taken before it, so the next such call fits in it.
MutableBytes Schedule::scratch(std::size_t size) {
  constexpr std::size_t line = 64;
  const std::size_t end = used_ + (size + line - 1) / line * line;
  if (end > scratch_.size()) {
    const std::size_t capacity = std::max(end, 2 * scratch_.size());
    base::HeapBytes block = base::private_copy({}, capacity + line);
    if (!block) base::throw_heap_full();
    std::byte* start = blocks_.emplace_back(std::move(block)).get();
    scratch_ = {start + -reinterpret_cast<std::uintptr_t>(start) % line, capacity};
  }
  return scratch_.subspan(std::exchange(used_, end), size);
}

void Schedule::exchange_calls(Rank to, Rank from) {
  exchange(to, std::as_bytes(std::span(&calls_, 1)), from,
           std::as_writable_bytes(std::span(&partners_calls_, 1)));
  add({Kind::compare_calls});
}

// Which of two NaNs survives depends on the instructions, and with wide vectors those depend on the
// CPU and on the buffer's alignment. The baseline is the same everywhere.
void Schedule::combine_now(const Action& action) const noexcept {
  const detail::Combiner& combiner = *combiner_;
  if (!combiner.is_built_in()) {
    return combiner.function(combiner.state.data(), action.target, action.source, action.size);
  }
  datatype::reduce_with(action.kind == Kind::combine_alike ? datatype::InstructionSet::baseline
                                                           : datatype::widest_instruction_set(),
                        combiner.element, combiner.reduction, action.target,
                        {action.source, action.size});
}

bool Schedule::perform(const Action& action) noexcept {
  switch (action.kind) {
    case Kind::copy:
      std::memmove(action.target, action.source, action.size);
      break;
    case Kind::combine:
    case Kind::combine_alike:
      combine_now(action);
      break;
    case Kind::make_boolean:
      datatype::make_boolean(combiner_->element, {action.target, action.size});
      break;
    case Kind::fill_with_identity:
      datatype::fill_with_identity(combiner_->element, combiner_->reduction,
                                   {action.target, action.size});
      break;
    case Kind::check_size: {
      const auto sent = *reinterpret_cast<const transport::Le64*>(action.source);
      if (sent == action.size || calls_.differs()) break;
      const transport::Le32 sender = static_cast<std::uint32_t>(action.peer);
      calls_ = {{{.kind = Call::Kind::block_to, .root = rank_, .bytes = sent}, sender},
                {{.kind = Call::Kind::block_from, .root = sender, .bytes = action.size}, rank_}};
      break;
    }
    case Kind::compare_calls:
      calls_ = merge_calls(calls_, partners_calls_);
      break;
    case Kind::fail_on_mismatch:
      return !calls_.differs();
    default:
      break;
  }
  return true;
}

}  // namespace oriel::collective
