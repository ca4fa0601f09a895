#include "collective/algorithms/exchanges.hpp"

#include <algorithm>
#include <bit>

namespace oriel::collective {
namespace {

int power_of_two_up_to(int limit) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(limit)));
}

// Calls `visit` with each run of consecutive blocks among the shares of `count` members, from the
// one at `distance`. Each run is a message, so shares that wrap around need no copy.
template <class Visit>
void for_each_run(const Subgroup& subgroup, const Shares& shares, int distance, int count,
                  MutableBytes data, Visit visit) {
  const Subgroup blocks{subgroup.size * shares.blocks_each,
                        subgroup.wrap(subgroup.index + distance) * shares.blocks_each,
                        shares.order};
  const int end = count * shares.blocks_each;
  for (int i = 0; i < end;) {
    const int first = blocks.ahead(i);
    int length = 1;
    while (++i < end && blocks.ahead(i) == first + length) ++length;
    visit(shares.blocks.range(data, first, first + length));
  }
}

/// A part of one member's block, and the member that reduces it.
struct Piece {
  int owner;
  int reducer;
  std::size_t offset;  ///< In the block.
  std::size_t size;
};

// Divides the blocks among three or more members, and gives the pieces in the order of their
// reducers. A member receives what it reduces from each other member, and once whatever others have
// reduced for it. That need never exceed `limit`, which the member with the shortest block must
// send.
std::span<const Piece> share_out(Schedule& schedule, const Blocks& blocks,
                                 std::size_t element_size) {
  const int members = blocks.count();
  const std::size_t others = members - 1;
  std::size_t limit = 0;
  for (int i = 0; i < members; ++i) limit = std::max(limit, blocks.total() - blocks.size(i));
  // Rounds up to whole elements, so that the shares cover all.
  const auto divide = [=](std::size_t bytes, std::size_t parts) {
    return (bytes / element_size + parts - 1) / parts * element_size;
  };
  const auto kept_by = [&](int member) {
    const std::size_t size = blocks.size(member);
    return std::min(size, divide(limit - std::min(size, limit), others - 1));
  };

  // A piece is a member's own, or fills its reducer, or is the last of its block.
  const std::span<Piece> pieces = schedule.table<Piece>(3 * members);
  std::size_t count = 0;
  int owner = 0;
  std::size_t offset = kept_by(owner);
  for (int reducer = 0; reducer < members; ++reducer) {
    pieces[count++] = {reducer, reducer, 0, kept_by(reducer)};
    std::size_t room = std::max(divide(limit, others), blocks.size(reducer)) - blocks.size(reducer);
    while (room != 0 && owner < members) {
      const std::size_t size = std::min(room, blocks.size(owner) - offset);
      if (size != 0) pieces[count++] = {owner, reducer, offset, size};
      room -= size;
      offset += size;
      if (offset == blocks.size(owner) && ++owner < members) offset = kept_by(owner);
    }
  }
  return pieces.first(count);
}

}  // namespace

void disseminate(Schedule& schedule, const Subgroup& subgroup) {
  for (int distance = 1; distance < subgroup.size; distance *= 2) {
    schedule.exchange(subgroup.ahead(distance), {}, subgroup.ahead(-distance), {});
  }
}

// These rounds are the same whatever the call, so they finish even if the calls differ.
void agree_on_calls(Schedule& schedule, const Subgroup& subgroup) {
  for (int distance = 1; distance < subgroup.size; distance *= 2) {
    schedule.exchange_calls(subgroup.ahead(distance), subgroup.ahead(-distance));
  }
  schedule.fail_on_mismatch();
}

// The rounds need a power of two of *participants*, so the first members pair up, and the second of
// each pair sits them out. Both sides of an exchange put the lower participant's values on the
// left, and so compute the same bits.
void allreduce_by_doubling(Schedule& schedule, const Subgroup& subgroup, MutableBytes values) {
  const int participants = power_of_two_up_to(subgroup.size);
  const int pairs = subgroup.size - participants;
  const bool is_paired = subgroup.index < 2 * pairs;
  if (is_paired && subgroup.index % 2 != 0) {
    schedule.send(subgroup.ahead(-1), values);
    schedule.wait();
    schedule.receive(subgroup.ahead(-1), values);
    return schedule.wait();
  }

  MutableBytes result = values;
  MutableBytes incoming = schedule.scratch(values.size());
  if (is_paired) {
    schedule.receive(subgroup.ahead(1), incoming);
    schedule.wait();
    schedule.combine(result, incoming);
  }
  const int participant = is_paired ? subgroup.index / 2 : subgroup.index - pairs;
  for (int bit = 1; bit < participants; bit *= 2) {
    const Rank partner = subgroup.at((participant ^ bit) + std::min(participant ^ bit, pairs));
    schedule.exchange(partner, result, partner, incoming);
    if ((participant & bit) != 0) std::swap(result, incoming);
    schedule.combine_alike(result, incoming);
  }
  schedule.copy(values, result);
  if (!is_paired) return;
  schedule.send(subgroup.ahead(1), values);
  schedule.wait();
}

void scan_by_doubling(Schedule& schedule, const Subgroup& subgroup, MutableBytes values) {
  MutableBytes result = values;
  MutableBytes incoming = schedule.scratch(values.size());
  for (int distance = 1; distance < subgroup.size; distance *= 2) {
    const bool receives = subgroup.index >= distance;
    if (receives) schedule.receive(subgroup.ahead(-distance), incoming);
    if (subgroup.index + distance < subgroup.size) schedule.send(subgroup.ahead(distance), result);
    schedule.wait();
    if (!receives) continue;
    schedule.combine(incoming, result);
    std::swap(result, incoming);
  }
  schedule.copy(values, result);
}

// A member has the first `have` shares from its own on, and gets the next from one further ahead.
// Sending `own` from where it lies spares the receiver memory that has only just been written.
void allgather_shares(Schedule& schedule, const Subgroup& subgroup, const Shares& shares,
                      Rounds rounds, MutableBytes data, std::optional<Bytes> own) {
  for (int have = 1; have < subgroup.size;) {
    const int distance = rounds == Rounds::ring ? 1 : have;
    const int count = std::min(distance, subgroup.size - have);
    for_each_run(subgroup, shares, have, count, data,
                 [&](MutableBytes run) { schedule.receive(subgroup.ahead(distance), run); });
    for_each_run(subgroup, shares, have - distance, count, data, [&](MutableBytes run) {
      schedule.send(subgroup.ahead(-distance), own.value_or(run));
      if (own) schedule.copy(run, *std::exchange(own, std::nullopt));
    });
    schedule.wait();
    have += count;
  }
  if (own) schedule.copy(data, *own);  // it is alone
}

void reduce_shares(Schedule& schedule, const Subgroup& subgroup, const Shares& shares,
                   Rounds rounds, MutableBytes values) {
  for (int have = subgroup.size; have > 1;) {
    const int keep = rounds == Rounds::ring ? have - 1 : power_of_two_up_to(have - 1);
    const int distance = rounds == Rounds::ring ? 1 : keep;
    // Gives each run that this round adds to, and its offset in what comes in.
    const auto for_each_incoming = [&](auto visit) {
      std::size_t offset = 0;
      for_each_run(subgroup, shares, keep - distance, have - keep, values, [&](MutableBytes run) {
        visit(run, std::exchange(offset, offset + run.size()));
      });
      return offset;
    };
    const Schedule::ScratchScope scope(schedule);
    const MutableBytes incoming = schedule.scratch(for_each_incoming([](auto... /*run*/) {}));
    for_each_incoming([&](MutableBytes run, std::size_t offset) {
      schedule.receive(subgroup.ahead(-distance), incoming.subspan(offset, run.size()));
    });
    for_each_run(subgroup, shares, keep, have - keep, values,
                 [&](MutableBytes run) { schedule.send(subgroup.ahead(distance), run); });
    schedule.wait();
    for_each_incoming([&](MutableBytes run, std::size_t offset) {
      schedule.combine(run, incoming.subspan(offset, run.size()));
    });
    have = keep;
  }
}

// Blocks come from ever lower members, and then from the last one down. So each goes on the left of
// one of two partial results.
void reduce_pairwise(Schedule& schedule, const Subgroup& subgroup, const Blocks& blocks,
                     Bytes values, MutableBytes result) {
  MutableBytes up_to_own = schedule.scratch(result.size());
  MutableBytes after_own = schedule.scratch(result.size());
  MutableBytes incoming = schedule.scratch(result.size());
  schedule.copy(up_to_own, blocks.at(values, subgroup.index));
  for (int distance = 1; distance < subgroup.size; ++distance) {
    schedule.exchange(subgroup.ahead(distance),
                      blocks.at(values, subgroup.wrap(subgroup.index + distance)),
                      subgroup.ahead(-distance), incoming);
    MutableBytes& partial = distance <= subgroup.index ? up_to_own : after_own;
    if (distance != subgroup.index + 1) schedule.combine(incoming, partial);
    std::swap(incoming, partial);
  }
  if (subgroup.index + 1 < subgroup.size) schedule.combine(up_to_own, after_own);
  schedule.copy(result, up_to_own);
}

void reduce_pairwise_balanced(Schedule& schedule, const Subgroup& subgroup, const Blocks& blocks,
                              Bytes values, MutableBytes result, std::size_t element_size) {
  const auto pieces =
      subgroup.size > 2 ? share_out(schedule, blocks, element_size) : std::span<const Piece>();
  if (std::ssize(pieces) <= subgroup.size)
    return reduce_pairwise(schedule, subgroup, blocks, values, result);

  const MutableBytes by_reducer = schedule.scratch(values.size());
  auto next = pieces.begin();
  std::size_t packed = 0;
  const Blocks shares(schedule, subgroup.size, [&](int reducer) {
    const std::size_t start = packed;
    for (; next != pieces.end() && next->reducer == reducer; packed += next++->size) {
      schedule.copy(by_reducer.subspan(packed, next->size),
                    blocks.at(values, next->owner).subspan(next->offset, next->size));
    }
    return packed - start;
  });
  MutableBytes reduced = shares.at(by_reducer, subgroup.index);
  reduce_pairwise(schedule, subgroup, shares, by_reducer, reduced);

  for (const Piece& piece : pieces) {
    const bool is_owner = piece.owner == subgroup.index;
    const MutableBytes place = is_owner ? result.subspan(piece.offset, piece.size) : MutableBytes();
    if (piece.reducer == subgroup.index) {
      is_owner ? schedule.copy(place, reduced.first(piece.size))
               : schedule.send(subgroup.at(piece.owner), reduced.first(piece.size));
      reduced = reduced.subspan(piece.size);
    } else if (is_owner) {
      schedule.receive(subgroup.at(piece.reducer), place);
    }
  }
  schedule.wait();
}

// `moving` is indexed by the whole distance that a block travels.
void alltoall_by_doubling(Schedule& schedule, const Subgroup& subgroup, MutableBytes data) {
  const std::size_t block = data.size() / subgroup.size;
  const MutableBytes moving = schedule.scratch(data.size());
  const MutableBytes outgoing = schedule.scratch(subgroup.size / 2 * block);
  const MutableBytes incoming = schedule.scratch(outgoing.size());
  schedule.copy(moving.first(data.size() - subgroup.index * block),
                data.subspan(subgroup.index * block));
  schedule.copy(moving.last(subgroup.index * block), data.first(subgroup.index * block));
  for (int bit = 1; bit < subgroup.size; bit *= 2) {
    // Gives each run of blocks whose distances have the bit, and its place in a message.
    const auto for_each_hopping = [&](MutableBytes message, auto visit) {
      std::size_t size = 0;
      for (int first = bit; first < subgroup.size; first += 2 * bit) {
        const MutableBytes run =
            moving.subspan(first * block, std::min(bit, subgroup.size - first) * block);
        visit(run, message.subspan(size, run.size()));
        size += run.size();
      }
      return size;
    };
    const std::size_t size = for_each_hopping(
        outgoing, [&](MutableBytes run, MutableBytes packed) { schedule.copy(packed, run); });
    schedule.exchange(subgroup.ahead(bit), outgoing.first(size), subgroup.ahead(-bit),
                      incoming.first(size));
    for_each_hopping(incoming,
                     [&](MutableBytes run, MutableBytes packed) { schedule.copy(run, packed); });
  }
  for (int distance = 0; distance < subgroup.size; ++distance) {
    schedule.copy(data.subspan(subgroup.wrap(subgroup.index - distance) * block, block),
                  moving.subspan(distance * block, block));
  }
}

}  // namespace oriel::collective
