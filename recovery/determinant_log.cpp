#include "recovery/determinant_log.hpp"

#include <fmt/core.h>

#include "recovery/context.hpp"

namespace oriel::recovery {
namespace {

std::string describe_call(const CallSignature& signature) {
  const auto pattern = [&] {
    return fmt::format(
        "{} with {} in {}",
        signature.source == any_source ? "any rank" : fmt::format("rank {}", signature.source),
        signature.subject == any_tag ? "any tag" : fmt::format("tag {}", signature.subject),
        name_of(signature.context));
  };
  switch (signature.call) {
    case Call::receive:
      return "a receive from " + pattern();
    case Call::probe:
      return "a probe for " + pattern();
    case Call::test:
      return fmt::format("a test of request {}", signature.subject);
    case Call::test_any:
      return fmt::format("a wait for any of {} requests", signature.subject);
    case Call::test_all:
      return fmt::format("a test of all of {} requests", signature.subject);
    case Call::completion:
      return "a look at a completion queue";
    case Call::cancel:
      return fmt::format("the cancelling of request {}", signature.subject);
    case Call::restore:
      return "a call of restore";
    case Call::collective_step:
      return "a step in " + name_of(signature.context + 1);
    default:
      return "a test, probe or cancel that came to nothing";
  }
}

}  // namespace

DeterminantLog::DeterminantLog(EventLogger& logger, const std::optional<Position>& position)
    : logger_(logger), start_(position.value_or(Position())) {
  const std::vector<NumberedDeterminant> determinants = logger.read();
  end_ = determinants.back().number;
  Number expected = 0;
  for (const NumberedDeterminant& entry : determinants) {
    if (expected == start_.prologue_end) expected = start_.next;
    if (entry.number < expected) continue;
    if (entry.number != expected || &entry == &determinants.back()) break;
    ++expected;
    const CallSignature signature = entry.determinant.signature();
    if (signature.call == Call::cancel) sources_[entry.determinant.result_bytes] = cancelled;
    if (signature.call == Call::match) {
      sources_[signature.subject] = signature.source;
    } else if (signature.call == Call::threads) {
      is_threaded_ = true;
    } else if (signature.call == Call::takeover) {
      takeovers_.insert(signature.subject);
    } else {
      unreplayed_.push_back(entry);
    }
  }
  if (expected != end_ || end_ < start_.next) {
    refuse_file(logger.name(),
                fmt::format("is damaged: it lacks event {}", std::min(expected, end_)));
  }
}

void DeterminantLog::on_new_thread(const void* thread) {
  is_threaded_ = std::exchange(thread_, thread) != nullptr;
  if (is_threaded_) append(Determinant({Call::threads}));
}

void DeterminantLog::append_misses() {
  append(Determinant({Call::misses, std::exchange(misses_, 0)}));
}

[[gnu::noinline]] void DeterminantLog::flush() {
  if (misses_ != 0) append_misses();
  logger_.make_stable();
  is_stable_ = true;
}

DeterminantLog::Recorded DeterminantLog::replay_next(const CallSignature& signature) {
  const Determinant determinant = unreplayed_.front().determinant;
  if (determinant.signature().call == Call::misses) {
    if (signature.call == Call::receive || signature.call == Call::restore) diverge(signature);
    if (++misses_taken_ >= determinant.subject) {
      misses_taken_ = 0;
      unreplayed_.pop_front();
    }
    return {Recorded::Kind::miss};
  }
  if (determinant.signature() != signature) diverge(signature);
  if (signature.call == Call::restore) start_.prologue_end = unreplayed_.front().number + 1;
  unreplayed_.pop_front();
  return {Recorded::Kind::hit, determinant.result()};
}

std::optional<Rank> DeterminantLog::take_source(std::uint64_t receive) {
  const auto found = sources_.find(receive);
  if (found == sources_.end()) return std::nullopt;
  const Rank source = found->second;
  sources_.erase(found);
  return source;
}

void DeterminantLog::end_prologue() {
  const bool is_first = unreplayed_.empty();
  record_call({Call::restore});
  if (is_first) start_.prologue_end = end_;
  misses_taken_ = start_.misses_taken;
}

DeterminantLog::Position DeterminantLog::position() {
  flush();
  const Position here{start_.prologue_end,
                      unreplayed_.empty() ? end_ : unreplayed_.front().number.value(),
                      misses_taken_};
  if (is_threaded_) append(Determinant({Call::threads}));
  return here;
}

void DeterminantLog::check_replay_complete() const {
  if (!unreplayed_.empty()) diverge("leaving the job");
}

void DeterminantLog::diverge(const CallSignature& signature) const {
  diverge(describe_call(signature));
}

void DeterminantLog::diverge(std::string_view action) const {
  throw Error(
      Errc::diverged,
      unreplayed_.empty()
          ? fmt::format("the replay diverged at its end, event {}, with {}", end_, action)
          : fmt::format("the replay diverged at event {}: before, it was {}, and now it is {}",
                        unreplayed_.front().number.value(),
                        describe_call(unreplayed_.front().determinant.signature()), action));
}

}  // namespace oriel::recovery
