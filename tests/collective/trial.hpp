// One collective call by all ranks, in any form, with the results that a serial model gives.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <functional>
#include <numeric>

#include "tests/collective/schedule_simulator.hpp"

namespace oriel::simulation {

using collective::Arguments;
using Kind = Arguments::Kind;
using Word = std::uint64_t;
using Words = std::vector<Word>;
using Hosts = std::vector<int>;

/// Composes two maps `x * high half + low half`, which is associative and does not commute.
inline Word compose(Word first, Word second) {
  const Word factor = second >> 32;
  return (first >> 32) * factor << 32 | ((first * factor + second) & 0xffff'ffff);
}

struct Form {
  [[nodiscard]] bool is_one_of(std::initializer_list<Kind> kinds) const {
    return std::ranges::count(kinds, kind) != 0;
  }

  Kind kind;
  bool has_counts = false;
  bool is_ordered = false;
  bool is_skewed = false;  ///< Rank 1's count is as much as all the others together.
};

inline std::vector<Form> all_forms() {
  using enum Arguments::Kind;
  std::vector<Form> forms{
      {barrier}, {broadcast}, {reduce_scatter, true, true}, {reduce_scatter, true, true, true}};
  for (const bool flag : {false, true}) {
    for (const Kind kind : {gather, scatter, allgather, alltoall, reduce_scatter})
      forms.push_back({kind, flag});
    for (const Kind kind : {reduce, allreduce, scan, exclusive_scan})
      forms.push_back({kind, false, flag});
  }
  forms.push_back({reduce_scatter, false, true});
  return forms;
}

/// One call by all ranks. The largest buffer has about `words` for each rank.
class Trial {
 public:
  Trial(Form form, int ranks, Rank root, std::size_t words)
      : form_(form), ranks_(ranks), root_(root), words_(words), calls_(ranks) {
    for (Rank rank = 0; rank < ranks; ++rank) counts_.push_back(count(rank));
    total_ = std::reduce(counts_.begin(), counts_.end());
  }

  /// Expects the results that a serial model gives.
  template <class Simulator>
  void check_results(Simulator& simulator) {
    std::vector<Words> inputs(ranks_);
    std::vector<Words> outputs(ranks_);
    for (Rank rank = 0; rank < ranks_; ++rank) {
      const auto [in, out] = describe_call(rank);
      for (std::size_t i = 0; i < in; ++i) inputs[rank].push_back(word_of(rank, i));
      for (std::size_t i = 0; i < out; ++i) outputs[rank].push_back(in == 0 ? word_of(rank, i) : 0);
      calls_[rank].input = inputs[rank];
      calls_[rank].output = outputs[rank];
    }
    ASSERT_TRUE(simulator.run(calls_)) << name();
    for (Rank rank = 0; rank < ranks_; ++rank) {
      ASSERT_TRUE(outputs[rank] == expected(rank, inputs)) << name() << ", at rank " << rank;
    }
  }

  ScheduleSimulator::Cost cost(ScheduleSimulator& simulator) {
    const std::size_t most = 4 * (words_ + 1) * ranks_;
    const std::span<Word> untouched = simulator.addresses_for<Word>(2 * most);
    for (Rank rank = 0; rank < ranks_; ++rank) {
      const auto [in, out] = describe_call(rank);
      calls_[rank].input = untouched.first(in);
      calls_[rank].output = untouched.subspan(most, out);
    }
    const auto measured = simulator.measure(calls_);
    EXPECT_TRUE(measured) << name();
    return measured.value_or(ScheduleSimulator::Cost());
  }

  /// The bytes that no algorithm can keep this rank's sends and receives both below. Where ranks
  /// can forward for each other, it is that of the busiest.
  [[nodiscard]] std::size_t least_bytes(Rank rank) const {
    return least_words(rank) * sizeof(Word);
  }
  [[nodiscard]] std::size_t total_bytes() const { return total_ * sizeof(Word); }

  [[nodiscard]] std::string name() const {
    return fmt::format("{} among {} ranks", collective::Call::of(calls_[root_]).describe(), ranks_);
  }

 private:
  static Word word_of(Rank rank, std::size_t index) {
    return (Word(rank + 1) * 0x9e37'79b9'7f4a'7c15 + index * 0xd134'2543'de82'ef95) | Word{1} << 32;
  }
  /// Uneven counts are from none to three times the usual.
  [[nodiscard]] std::size_t count(Rank from, Rank to = 0) const {
    if (form_.is_skewed) return from == 1 ? (ranks_ - 1) * words_ : words_;
    return form_.has_counts ? (from * 7 + to * 5 + 3) % 4 * words_ : words_;
  }
  [[nodiscard]] std::size_t start_of(Rank rank) const {
    return std::reduce(counts_.begin(), counts_.begin() + rank);
  }

  /// Fills in all but the buffers, and gives their sizes.
  std::pair<std::size_t, std::size_t> describe_call(Rank rank) {
    using enum Arguments::Kind;
    Arguments& call = calls_[rank] = {form_.kind};
    if (form_.is_one_of({broadcast, gather, scatter, reduce})) call.root = root_;
    if (form_.has_counts) call.unit = sizeof(Word), call.counts = counts_;
    if (form_.is_one_of({reduce, allreduce, reduce_scatter, scan, exclusive_scan})) {
      call.combiner = {datatype::Element::u64, Reduction::sum, sizeof(Word)};
    }
    if (form_.is_ordered) {
      call.combiner.function = [](const void*, void* left, const void* right,
                                  std::size_t bytes) noexcept {
        auto* lefts = static_cast<Word*>(left);
        std::transform(lefts, lefts + bytes / sizeof(Word), static_cast<const Word*>(right), lefts,
                       compose);
      };
    }
    const std::size_t at_root = rank == root_ ? total_ : 0;
    switch (form_.kind) {
      case barrier:
        return {0, 0};
      case gather:
        return {counts_[rank], at_root};
      case scatter:
        return {at_root, counts_[rank]};
      case allgather:
        return {counts_[rank], total_};
      case reduce_scatter:
        return {total_, counts_[rank]};
      case alltoall:
        return describe_alltoall(rank);
      default:
        return {0, total_};
    }
  }

  std::pair<std::size_t, std::size_t> describe_alltoall(Rank rank) {
    outgoing_counts_.resize(ranks_, Sizes(ranks_));
    incoming_counts_.resize(ranks_, Sizes(ranks_));
    Sizes& outgoing = outgoing_counts_[rank];
    Sizes& incoming = incoming_counts_[rank];
    for (Rank other = 0; other < ranks_; ++other) {
      outgoing[other] = count(rank, other);
      incoming[other] = count(other, rank);
    }
    if (form_.has_counts) calls_[rank].counts = outgoing, calls_[rank].incoming_counts = incoming;
    return {std::reduce(outgoing.begin(), outgoing.end()),
            std::reduce(incoming.begin(), incoming.end())};
  }

  /// Over the ranks from `first` up to `end`, of `size` words from `start`.
  [[nodiscard]] Words reduced(Rank first, Rank end, std::size_t start, std::size_t size) const {
    Words result(size);
    for (std::size_t i = 0; i < size; ++i) {
      result[i] = word_of(first, start + i);
      for (Rank rank = first + 1; rank < end; ++rank) {
        const Word next = word_of(rank, start + i);
        result[i] = form_.is_ordered ? compose(result[i], next) : result[i] + next;
      }
    }
    return result;
  }

  [[nodiscard]] Words expected(Rank rank, const std::vector<Words>& inputs) const {
    using enum Arguments::Kind;
    const auto own_words_of = [&](Rank owner) { return reduced(owner, owner + 1, 0, total_); };
    Words all;
    switch (form_.kind) {
      case barrier:
        return {};
      case broadcast:
        return own_words_of(root_);
      case gather:
      case allgather:
        for (const Words& block : inputs) all.insert(all.end(), block.begin(), block.end());
        return form_.kind == allgather || rank == root_ ? all : Words();
      case scatter:
        return reduced(root_, root_ + 1, start_of(rank), counts_[rank]);
      case alltoall:
        for (Rank from = 0; from < ranks_; ++from) {
          const Sizes& sizes = outgoing_counts_[from];
          const Word* block =
              inputs[from].data() + std::reduce(sizes.begin(), sizes.begin() + rank);
          all.insert(all.end(), block, block + sizes[rank]);
        }
        return all;
      case reduce:
        return rank == root_ ? reduced(0, ranks_, 0, total_) : own_words_of(rank);
      case allreduce:
        return reduced(0, ranks_, 0, total_);
      case reduce_scatter:
        return reduced(0, ranks_, start_of(rank), counts_[rank]);
      case scan:
        return reduced(0, rank + 1, 0, total_);
      case exclusive_scan:
        return rank > 0           ? reduced(0, rank, 0, total_)
               : form_.is_ordered ? own_words_of(0)
                                  : Words(total_);
    }
    return {};
  }

  [[nodiscard]] std::size_t least_words(Rank rank) const {
    using enum Arguments::Kind;
    const auto to_others = [&](const Sizes& sizes) {
      return std::reduce(sizes.begin(), sizes.end()) - sizes[rank];
    };
    switch (form_.kind) {
      case gather:
      case scatter:
        return rank == root_ ? to_others(counts_) : counts_[rank];
      case allgather:
      case reduce_scatter:
        return total_ - std::ranges::min(counts_);
      case alltoall:
        return std::max(to_others(outgoing_counts_[rank]), to_others(incoming_counts_[rank]));
      case allreduce:
        return 2 * (total_ - words_);
      default:
        return total_;
    }
  }

  using Sizes = std::vector<std::size_t>;

  Form form_;
  int ranks_;
  Rank root_;
  std::size_t words_;
  Sizes counts_;
  std::size_t total_ = 0;
  std::vector<Sizes> outgoing_counts_;
  std::vector<Sizes> incoming_counts_;
  std::vector<Arguments> calls_;
};

inline Hosts hosts_by(int ranks, const std::function<int(Rank)>& host_of) {
  Hosts hosts(ranks);
  for (Rank rank = 0; rank < ranks; ++rank) hosts[rank] = host_of(rank);
  return hosts;
}
inline Hosts one_host(int ranks) { return Hosts(ranks); }
/// The last host has what is left.
inline Hosts filled_in_turn(int ranks, int each) {
  return hosts_by(ranks, [=](Rank rank) { return rank / each; });
}
inline Hosts dealt_out(int ranks, int hosts) {
  return hosts_by(ranks, [=](Rank rank) { return rank % hosts; });
}

}  // namespace oriel::simulation
