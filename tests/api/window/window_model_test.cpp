// Seeded random programs on a window, compared with the same programs on plain arrays.
#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "../harness.hpp"
#include "../reduction_model.hpp"

namespace oriel::test {
namespace {

using Words = std::vector<Word>;

/// Each part has a slice for each origin, which nobody else touches, and then counters for all.
constexpr std::size_t slice = 3000;
constexpr std::size_t counters = 4;

/// One operation. The elements are `count` words from `index` on, `stride` apart.
struct Step {
  enum Kind { put, get, accumulate, get_accumulate, compare_swap, count_up, kinds };
  enum Form { plain, async, request, forms };

  Kind kind;
  Form form;
  Rank target;
  std::size_t index;
  std::size_t stride;
  Reduction reduction;
  Words operands;
  Words expected;
  Words result;
};

/// Every rank works out every origin's steps, and so knows what all parts should hold.
class Model {
 public:
  Model(int ranks, Word seed) : parts_(ranks, Words(ranks * slice + counters)), random_(seed) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }
  [[nodiscard]] const Words& part(Rank rank) const { return parts_[rank]; }

  /// Steps that need no flush between them: only atomics meet in one element.
  std::vector<Step> draw_steps(Rank origin) {
    const bool are_atomic = below(2) == 0;
    std::vector<Step> steps;
    for (std::size_t floor = 0; steps.size() < 12 && floor < slice;) {
      Step& step = steps.emplace_back(draw_step(are_atomic, slice - floor));
      step.index = origin * slice + floor + step.index;
      if (!are_atomic) floor = step.index - origin * slice + step.stride * step.operands.size();
      if (step.kind == Step::count_up) step.index = parts_.size() * slice + below(counters);
      apply(step);
    }
    return steps;
  }

 private:
  Step draw_step(bool is_atomic, std::size_t room) {
    static const auto reductions = combining_reductions<Word>();
    const std::size_t first_kind = is_atomic ? Step::accumulate : Step::put;
    Step step{};
    step.kind = static_cast<Step::Kind>(first_kind + below(Step::kinds - first_kind));
    step.form = static_cast<Step::Form>(below(Step::forms));
    step.target = static_cast<Rank>(below(parts_.size()));
    step.reduction = below(4) == 0 ? Reduction::replace : reductions[below(reductions.size())];
    step.stride = step.kind >= Step::compare_swap || room < 3 ? 1 : 1 + below(2) * below(3);
    const std::size_t most = std::min(room / step.stride, std::size_t{1} << (2 * below(7)));
    step.operands.resize(step.kind >= Step::compare_swap ? 1 : 1 + below(most));
    step.index = below(std::min<std::size_t>(room - step.stride * step.operands.size() + 1, 50));
    for (Word& operand : step.operands) operand = below(4) == 0 ? 0 : random_();
    step.result.resize(step.operands.size());
    return step;
  }

  void apply(Step& step) {
    for (std::size_t i = 0; i < step.operands.size(); ++i) {
      Word& word = parts_[step.target][step.index + i * step.stride];
      const Word operand = step.operands[i];
      step.expected.push_back(word);
      if (step.kind == Step::put || (step.kind == Step::compare_swap && word == 0)) word = operand;
      if (step.kind == Step::count_up) word += operand;
      if (step.kind == Step::accumulate || step.kind == Step::get_accumulate) {
        word = reduced(word, operand, step.reduction);
      }
    }
    if (step.kind == Step::put || step.kind == Step::accumulate || step.kind == Step::count_up) {
      step.expected = step.result;
    }
  }

  std::vector<Words> parts_;
  std::mt19937_64 random_;
};

Request issue(const Target<Word>& target, Step& step) {
  const Layout layout = Layout::strided<Word>(step.operands.size(), 1, step.stride);
  const At at = step.stride == 1 ? At(step.index) : At(step.index, layout);
  const Words& in = step.operands;
  Words& out = step.result;
  const bool is_plain = step.form == Step::plain;
  const bool is_request = step.form == Step::request;
  if (step.kind == Step::put) {
    if (is_request) return target.put_request(at, in);
    is_plain ? target.put(at, in) : target.put_async(at, in);
  } else if (step.kind == Step::get) {
    if (is_request) return target.get_request(at, out);
    is_plain ? target.get(at, out) : target.get_async(at, out);
  } else if (step.kind == Step::accumulate) {
    if (is_request) return target.accumulate_request(at, in, step.reduction);
    is_plain ? target.accumulate(at, in, step.reduction)
             : target.accumulate_async(at, in, step.reduction);
  } else if (step.kind == Step::get_accumulate) {
    if (is_request) return target.get_accumulate_request(at, in, out, step.reduction);
    is_plain ? target.get_accumulate(at, in, out, step.reduction)
             : target.get_accumulate_async(at, in, out, step.reduction);
  } else if (step.kind == Step::compare_swap) {
    target.compare_swap_async(step.index, 0, in[0], out[0]);
  } else {
    target.accumulate(step.index, in[0], Reduction::sum);
  }
  return {};
}

class WindowModel : public WindowJob {
 protected:
  enum Style { fence, exposure, lock_all, lock_each, styles };

  void run(Window<Word>& window, Style style, std::vector<Step>& steps) {
    std::vector<Request> requests;
    const auto issue_all = [&](const auto& epoch) {
      for (Step& step : steps) requests.push_back(issue(epoch[step.target], step));
    };
    std::vector<Rank> everyone(ranks);
    std::iota(everyone.begin(), everyone.end(), 0);
    if (style == fence) {
      issue_all(window.fence());
    } else if (style == exposure) {
      const auto exposed = window.post(everyone);
      issue_all(window.start(everyone));
    } else if (style == lock_all) {
      issue_all(window.lock_all());
    } else {
      for (const Rank rank : everyone) {
        const auto epoch = window.lock(rank, (rank + me) % 2 == 0 ? Lock::shared : Lock::exclusive);
        for (Step& step : steps) {
          if (step.target == rank) requests.push_back(issue(epoch, step));
        }
      }
    }
    wait_all(requests);
  }
};
FOR_EVERY_FLAVOUR(WindowModel);

TEST_P(WindowModel, RandomProgramsReadAndLeaveWhatArraysWould) {
  for (const Word seed : {1, 2}) {
    Model model(ranks, seed + 10 * static_cast<Word>(GetParam()));
    auto window = make_window(model.part(me).size(), {.word_atomics = seed == 2});
    for (int round = 0; round < 20; ++round) {
      SCOPED_TRACE(::testing::Message() << "seed " << seed << ", round " << round);
      std::vector<std::vector<Step>> steps(ranks);
      for (Rank origin = 0; origin < ranks; ++origin) steps[origin] = model.draw_steps(origin);
      run(window, static_cast<Style>(model.below(styles)), steps[me]);
      for (const Step& step : steps[me]) ASSERT_TRUE(step.result == step.expected) << step.kind;
      world.barrier();
      ASSERT_TRUE(std::ranges::equal(window.local(), model.part(me)));
      world.barrier();
    }
  }
}

}  // namespace
}  // namespace oriel::test
