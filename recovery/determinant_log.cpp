#include "recovery/determinant_log.hpp"

#include <fmt/core.h>

#include "recovery/context.hpp"

namespace oriel::recovery {
namespace {

std::string words_for(const CallSignature& question) {
  const auto pattern = [&] {
    return fmt::format(
        "{} with {} in {}",
        question.source == any_source ? "any rank" : fmt::format("rank {}", question.source),
        question.subject == any_tag ? "any tag" : fmt::format("tag {}", question.subject),
        name_of(question.context));
  };
  switch (question.call) {
    case Call::receive:
      return "a receive from " + pattern();
    case Call::probe:
      return "a probe for " + pattern();
    case Call::test:
      return fmt::format("a test of request {}", question.subject);
    case Call::test_any:
      return fmt::format("a wait for any of {} requests", question.subject);
    case Call::test_all:
      return fmt::format("a test of all of {} requests", question.subject);
    case Call::completion:
      return "a look at a completion queue";
    case Call::cancel:
      return fmt::format("the cancelling of request {}", question.subject);
    case Call::restore:
      return "a call of restore";
    default:
      return "a test, probe or cancel that came to nothing";
  }
}

}  // namespace

DeterminantLog::DeterminantLog(EventLogger& logger, const std::optional<Position>& bookmark)
    : logger_(logger), start_(bookmark.value_or(Position())) {
  const std::vector<NumberedDeterminant> events = logger.read();
  end_ = events.back().number;
  Number expected = 0;
  for (const NumberedDeterminant& entry : events) {
    if (expected == start_.prologue_end) expected = start_.next;
    if (entry.number < expected) continue;
    if (entry.number != expected || &entry == &events.back()) break;
    ++expected;
    const CallSignature question = entry.event.question();
    if (question.call == Call::cancel) fates_[entry.event.found_bytes] = withdrawn;
    if (question.call == Call::match) {
      fates_[question.subject] = question.source;
    } else if (question.call == Call::threads) {
      is_threaded_ = true;
    } else {
      replay_.push_back(entry);
    }
  }
  if (expected != end_ || end_ < start_.next) {
    refuse_file(logger.name(),
                fmt::format("is damaged: it lacks event {}", std::min(expected, end_)));
  }
}

void DeterminantLog::meet_thread(const void* thread) {
  is_threaded_ = std::exchange(thread_, thread) != nullptr;
  if (is_threaded_) append(Determinant({Call::threads}));
}

void DeterminantLog::append_misses() {
  append(Determinant({Call::misses, std::exchange(misses_, 0)}));
}

[[gnu::noinline]] void DeterminantLog::secure_now() {
  if (misses_ != 0) append_misses();
  logger_.secure();
  is_secure_ = true;
}

DeterminantLog::Ruling DeterminantLog::replay(const CallSignature& question) {
  const Determinant event = replay_.front().event;
  if (event.question().call == Call::misses) {
    if (question.call == Call::receive || question.call == Call::restore) diverge(question);
    if (++misses_taken_ >= event.subject) {
      misses_taken_ = 0;
      replay_.pop_front();
    }
    return {Ruling::Kind::miss};
  }
  if (event.question() != question) diverge(question);
  if (question.call == Call::restore) start_.prologue_end = replay_.front().number + 1;
  replay_.pop_front();
  return {Ruling::Kind::hit, event.answer()};
}

std::optional<Rank> DeterminantLog::take_fate(std::uint64_t receive) {
  const auto found = fates_.find(receive);
  if (found == fates_.end()) return std::nullopt;
  const Rank fate = found->second;
  fates_.erase(found);
  return fate;
}

void DeterminantLog::end_prologue() {
  const bool is_first = replay_.empty();
  note({Call::restore});
  if (is_first) start_.prologue_end = end_;
  misses_taken_ = start_.misses_taken;
}

DeterminantLog::Position DeterminantLog::bookmark() {
  secure_now();
  const Position here{start_.prologue_end, replay_.empty() ? end_ : replay_.front().number.value(),
                      misses_taken_};
  if (is_threaded_) append(Determinant({Call::threads}));
  return here;
}

void DeterminantLog::check_ended() const {
  if (!replay_.empty()) diverge("leaving the job");
}

void DeterminantLog::diverge(const CallSignature& question) const { diverge(words_for(question)); }

void DeterminantLog::diverge(std::string_view deed) const {
  throw Error(
      Errc::diverged,
      replay_.empty()
          ? fmt::format("the replay diverged at its end, event {}, with {}", end_, deed)
          : fmt::format("the replay diverged at event {}: before, it was {}, and now it is {}",
                        replay_.front().number.value(), words_for(replay_.front().event.question()),
                        deed));
}

}  // namespace oriel::recovery
