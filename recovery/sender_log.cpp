#include "recovery/sender_log.hpp"

#include <algorithm>

namespace oriel::recovery {
namespace {

// A record's kind is its context, with this bit for a synchronous send. Its word is its tag.
constexpr std::uint32_t synchronous_bit = context_limit;

std::string describe_message(const Log::Record& message) {
  return fmt::format("{} bytes with tag {} in {}", message.body.size(), message.word,
                     name_of(message.kind & ~synchronous_bit));
}

}  // namespace

SenderLog::SenderLog(const FilePath& directory, int ranks, DeterminantLog& determinants,
                     MatcherSet& matchers)
    : determinants_(determinants), matchers_(matchers) {
  channels_.reserve(ranks);
  for (Rank peer = 0; peer < ranks; ++peer) {
    channels_.emplace_back(directory / fmt::format("to-{}", peer));
  }
}

void SenderLog::detach(match::Send& send) noexcept {
  send.watcher = nullptr;
  send.done ? match::release(send) : void(send.detached = true);
}

// A message is logged before it leaves, so that a replay that sends a different one is detected.
Number SenderLog::send(Rank peer, Context context, Tag tag, Bytes data, Mode mode) {
  constexpr std::size_t max_unfinished = 4096;
  Channel& channel = channels_[peer];
  if (channel.throttling_send != nullptr) detach(*std::exchange(channel.throttling_send, nullptr));
  const SequenceLabel sequence{channel.count, mode == Mode::synchronous};
  const Log::Record record{context | (sequence.is_synchronous ? synchronous_bit : 0), tag, data};
  if (sequence.number < channel.log.end()) [[unlikely]] {
    compare_with_log(peer, record);
    return channel.count++;
  }
  if (determinants_.forbids_new_sends() && !channel.log.was_torn()) [[unlikely]]
    determinants_.diverge(fmt::format("a send to rank {}, of {}", peer, describe_message(record)));
  determinants_.make_stable();
  const Bytes logged_copy = channel.log.append(record);
  match::Matcher& matcher = matchers_.at(context);
  if (!contains(channel.received, sequence.number) &&
      !matcher.send_now(peer, tag, data, sequence.label())) {
    match::Send& send = matcher.send(peer, tag, logged_copy, false, sequence.label());
    if (mode == Mode::blocking && !send.done && matcher.unfinished_sends() > max_unfinished) {
      send.watcher = &channel;
      channel.throttling_send = &send;
    } else {
      detach(send);
    }
  }
  matchers_.transmit();
  return channel.count++;
}

void SenderLog::suspend() noexcept {
  for (Channel& channel : channels_) channel.throttling_send = nullptr;
}

[[gnu::noinline]] void SenderLog::compare_with_log(Rank peer, const Log::Record& record) {
  const Number number = channels_[peer].count;
  const std::optional<Log::Record> before = channels_[peer].log.find(number);
  if (!before) return;
  const bool is_alike = before->kind == record.kind && before->word == record.word &&
                        before->body.size() == record.body.size();
  if (is_alike && std::ranges::equal(before->body, record.body)) return;
  throw Error(
      Errc::diverged,
      fmt::format("the replay diverged at message {} to rank {}: before, it was {}, and now {}",
                  number, peer, describe_message(*before),
                  is_alike ? "its bytes differ" : "it is " + describe_message(record)));
}

void SenderLog::await_ack(LoggedRequest& request) {
  Channel& channel = channels_[request.peer];
  contains(channel.received, request.number) ? request.finish(success)
                                             : channel.waiting.push_back(request);
}

void SenderLog::on_control(Rank peer, ControlTag control_tag, const NumberRange& run) {
  Channel& channel = channels_[peer];
  if (control_tag == ControlTag::checkpointed) {
    channel.checkpointed.add(Interval(run.first, run.end));
    return channel.log.drop(channel.checkpointed);
  }
  if (run.first >= channel.count) return add_number(channel.received, run.first);
  const auto found = std::ranges::find(channel.waiting, run.first.value(), &LoggedRequest::number);
  if (found != channel.waiting.end()) found->finish(success);
}

void SenderLog::resume(Rank peer, NumberSet has_received) {
  Channel& channel = channels_[peer];
  channel.received = std::move(has_received);
  for (auto next = channel.waiting.begin(); next != channel.waiting.end();) {
    LoggedRequest& request = *next++;
    if (contains(channel.received, request.number)) request.finish(success);
  }
  for (Number number = next_missing(channel.received, 0); number < channel.log.end();
       number = next_missing(channel.received, number + 1)) {
    const std::optional<Log::Record> record = channel.log.find(number);
    if (!record) {
      refuse_file(channel.log.directory(), fmt::format("is damaged: it lacks message {}", number));
    }
    const SequenceLabel sequence{number, (record->kind & synchronous_bit) != 0};
    detach(matchers_.at(record->kind & ~synchronous_bit)
               .send(peer, record->word, record->body, false, sequence.label()));
  }
}

void SenderLog::fail(Rank peer, Errc cause) noexcept {
  auto& waiting = channels_[peer].waiting;
  while (!waiting.empty()) waiting.front().finish(cause);
}

void SenderLog::skip_to(Rank peer, Number count) {
  Channel& channel = channels_[peer];
  if (count > channel.log.end()) {
    refuse_file(channel.log.directory(),
                fmt::format("is damaged: it lacks message {}", channel.log.end()));
  }
  channel.count = count;
}

std::optional<Rank> SenderLog::first_unreplayed_peer() const noexcept {
  for (Rank peer = 0; peer < std::ssize(channels_); ++peer) {
    if (channels_[peer].count != channels_[peer].log.end()) return peer;
  }
  return std::nullopt;
}

void SenderLog::check_replay_complete() const {
  const std::optional<Rank> peer = first_unreplayed_peer();
  if (!peer) return;
  throw Error(Errc::diverged,
              fmt::format("the replay diverged at message {} to rank {}: before, it was sent, and "
                          "now the program leaves the job",
                          channels_[*peer].count, *peer));
}

}  // namespace oriel::recovery
