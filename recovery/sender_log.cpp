#include "recovery/sender_log.hpp"

#include <algorithm>

namespace oriel::recovery {
namespace {

// A record's kind is its context, with this bit for a synchronous send. Its word is its tag.
constexpr std::uint32_t synchronous_bit = context_limit;

std::string words_for(const Log::Record& message) {
  return fmt::format("{} bytes with tag {} in {}", message.body.size(), message.word,
                     name_of(message.kind & ~synchronous_bit));
}

}  // namespace

SenderLog::SenderLog(const FilePath& directory, int ranks, DeterminantLog& journal,
                     MatcherSet& post)
    : determinants_(journal), matchers_(post) {
  streams_.reserve(ranks);
  for (Rank peer = 0; peer < ranks; ++peer) {
    streams_.emplace_back(directory / fmt::format("to-{}", peer));
  }
}

void SenderLog::let_go(match::Send& send) noexcept {
  send.watcher = nullptr;
  send.done ? match::release(send) : void(send.detached = true);
}

// It is logged before it leaves, so that a replay that sends another in its place is found out.
Number SenderLog::send(Rank peer, Context context, Tag tag, Bytes data, Mode mode) {
  constexpr std::size_t most_unfinished = 4096;
  Stream& stream = streams_[peer];
  if (stream.held != nullptr) let_go(*std::exchange(stream.held, nullptr));
  const SequenceLabel stamp{stream.count, mode == Mode::synchronous};
  const Log::Record record{context | (stamp.is_synchronous ? synchronous_bit : 0), tag, data};
  if (stamp.number < stream.log.end()) [[unlikely]] {
    compare(peer, record);
    return stream.count++;
  }
  if (determinants_.forbids_new_sends() && !stream.log.was_torn()) [[unlikely]]
    determinants_.diverge(fmt::format("a send to rank {}, of {}", peer, words_for(record)));
  determinants_.secure();
  const Bytes kept = stream.log.append(record);
  match::Matcher& matcher = matchers_.at(context);
  if (!stream.received.contains(stamp.number) &&
      !matcher.send_now(peer, tag, data, stamp.label())) {
    match::Send& send = matcher.send(peer, tag, kept, false, stamp.label());
    if (mode == Mode::blocking && !send.done && matcher.unfinished_sends() > most_unfinished) {
      send.watcher = &stream;
      stream.held = &send;
    } else {
      let_go(send);
    }
  }
  matchers_.transmit();
  return stream.count++;
}

void SenderLog::suspend() noexcept {
  for (Stream& stream : streams_) stream.held = nullptr;
}

[[gnu::noinline]] void SenderLog::compare(Rank peer, const Log::Record& record) {
  const Number number = streams_[peer].count;
  const std::optional<Log::Record> before = streams_[peer].log.find(number);
  if (!before) return;
  const bool is_alike = before->kind == record.kind && before->word == record.word &&
                        before->body.size() == record.body.size();
  if (is_alike && std::ranges::equal(before->body, record.body)) return;
  throw Error(
      Errc::diverged,
      fmt::format("the replay diverged at message {} to rank {}: before, it was {}, and now {}",
                  number, peer, words_for(*before),
                  is_alike ? "its bytes differ" : "it is " + words_for(record)));
}

void SenderLog::await_receipt(LoggedRequest& operation) {
  Stream& stream = streams_[operation.peer];
  stream.received.contains(operation.number) ? operation.finish(success)
                                             : stream.waiting.push_back(operation);
}

void SenderLog::on_notice(Rank peer, ControlTag notice, const NumberRange& run) {
  Stream& stream = streams_[peer];
  if (notice == ControlTag::needless) {
    stream.needless.add(run.first, run.end);
    return stream.log.drop(stream.needless);
  }
  if (run.first >= stream.count) return stream.received.add(run.first);
  const auto found = std::ranges::find(stream.waiting, run.first.value(), &LoggedRequest::number);
  if (found != stream.waiting.end()) found->finish(success);
}

void SenderLog::resume(Rank peer, NumberSet has_received) {
  Stream& stream = streams_[peer];
  stream.received = std::move(has_received);
  for (auto next = stream.waiting.begin(); next != stream.waiting.end();) {
    LoggedRequest& operation = *next++;
    if (stream.received.contains(operation.number)) operation.finish(success);
  }
  for (Number number = stream.received.next_missing(0); number < stream.log.end();
       number = stream.received.next_missing(number + 1)) {
    const std::optional<Log::Record> record = stream.log.find(number);
    if (!record) {
      refuse_file(stream.log.directory(), fmt::format("is damaged: it lacks message {}", number));
    }
    const SequenceLabel stamp{number, (record->kind & synchronous_bit) != 0};
    let_go(matchers_.at(record->kind & ~synchronous_bit)
               .send(peer, record->word, record->body, false, stamp.label()));
  }
}

void SenderLog::fail(Rank peer, Errc cause) noexcept {
  auto& waiting = streams_[peer].waiting;
  while (!waiting.empty()) waiting.front().finish(cause);
}

void SenderLog::skip_to(Rank peer, Number count) {
  Stream& stream = streams_[peer];
  if (count > stream.log.end()) {
    refuse_file(stream.log.directory(),
                fmt::format("is damaged: it lacks message {}", stream.log.end()));
  }
  stream.count = count;
}

void SenderLog::check_ended() const {
  for (Rank peer = 0; peer < std::ssize(streams_); ++peer) {
    if (streams_[peer].count == streams_[peer].log.end()) continue;
    throw Error(
        Errc::diverged,
        fmt::format("the replay diverged at message {} to rank {}: before, it was sent, and "
                    "now the program leaves the job",
                    streams_[peer].count, peer));
  }
}

}  // namespace oriel::recovery
