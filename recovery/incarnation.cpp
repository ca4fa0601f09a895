// An incarnation's messages, and what it does when the ranks rejoin.
#include "recovery/incarnation.hpp"

#include <charconv>

#include "base/heap.hpp"
#include "recovery/first_release_plans.hpp"

namespace oriel::recovery {
namespace {

// Reads one sender's part of a summary, which lists "SENDER FIRST END" for each interval of
// messages that its rank has received.
NumberSet received_from(Rank sender, const std::string& summary) {
  NumberSet numbers;
  std::string_view rest = summary;
  const auto read = [&rest](auto& number) {
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
    rest.remove_prefix(std::min<std::size_t>(end - rest.begin() + 1, rest.size()));
    return error == std::errc();
  };
  Rank rank = 0;
  for (Number first = 0, end = 0; read(rank) && read(first) && read(end) && rank <= sender;) {
    if (rank == sender) numbers.add(Interval(first, end));
  }
  return numbers;
}

// Ranks agree on each collective call in logged messages. Logs from before 0.2 have none of those,
// so a replay of them must not either. A file marks the directories whose logs do.
bool mark_checks_calls(const FilePath& directory) {
  const FilePath mark = directory / "checks-calls";
  std::error_code unknown;
  if (std::filesystem::is_empty(directory, unknown)) create_file(mark, 1);
  return std::filesystem::exists(mark, unknown);
}

}  // namespace

Incarnation::Incarnation(const FilePath& directory, collective::GroupMembership membership,
                         EventLogger& logger, JobControlPage& control_page)
    : directory_(directory),
      membership_(membership),
      control_page_(control_page),
      checks_calls_(mark_checks_calls(directory)),
      restored_(Checkpoint::read(checkpoint_path(), membership.size, restored_state_)),
      determinants_(logger, restored_ ? std::optional(restored_->position) : std::nullopt),
      sender_log_(directory, membership.size, determinants_, matchers_),
      receives_(membership.size, determinants_, matchers_),
      world_(*this, match::Members(membership.size), membership.rank, world_context) {
  for (Rank peer = 0; restored_ && peer < membership.size; ++peer) {
    receives_.from[peer].later = restored_->peers[peer].received;
  }
}

// The summary also acknowledges synchronous sends, so their determinants must be stable first.
std::string Incarnation::detach() {
  control_receive_ = nullptr;
  receives_.suspend();
  sender_log_.suspend();
  determinants_.make_stable();
  std::string summary;
  for (Rank peer = 0; peer < membership_.size; ++peer) {
    for (const NumberSet* set : {&receives_.from[peer].in_prologue, &receives_.from[peer].later}) {
      for (const Interval& run : *set) {
        summary += fmt::format("{} {} {} ", peer, run.lower(), run.upper());
      }
    }
  }
  return summary;
}

void Incarnation::attach(collective::GroupTable& groups, transport::Peers& peers,
                         std::span<const std::string> summaries) {
  groups.set_owner(*this);
  matchers_.attach(groups, peers);
  peers_ = &peers;
  has_lost_connection_ = false;
  if (summaries.empty() || failure_) return;
  receives_.resume();
  for (Rank peer = 0; peer < membership_.size; ++peer) {
    sender_log_.resume(peer, received_from(membership_.rank, summaries[peer]));
  }
  receive_control();
  matchers_.transmit();
}

void Incarnation::make_final() {
  is_final_ = true;
  if (failure_) return;
  receives_.make_final();
  schedule();
}

void Incarnation::fail(const Error& error) {
  if (failure_) return;
  failure_ = error;
  const auto cause = static_cast<Errc>(error.code().value());
  if (cause != Errc::peer_lost) {
    control_page_.set_abort_reason(fmt::format("rank {}: {}", membership_.rank, error.what()));
  }
  receives_.fail(cause);
  for (Rank peer = 0; peer < membership_.size; ++peer) sender_log_.fail(peer, cause);
}

void Incarnation::schedule() noexcept {
  is_scheduled_ = true;
  matchers_.control().schedule();
}

void Incarnation::on_lost() noexcept {
  has_lost_connection_ = true;
  schedule();
}

void Incarnation::on_scheduled() {
  is_scheduled_ = false;
  if (failure_) return;
  try {
    if (receives_.failure) throw Error(*receives_.failure);
    for (const auto& [peer, number] : std::exchange(receives_.acks_due, {})) {
      determinants_.make_stable();
      matchers_.send_control(peer, ControlTag::ack, {number, number + 1});
    }
    receive_control();
    fail_sends_to_lost_peers();
    matchers_.transmit();
  } catch (const Error& error) {
    fail(error);
  }
}

void Incarnation::receive_control() {
  while (control_receive_ == nullptr || control_receive_->done) {
    if (control_receive_ != nullptr) {
      const Status status = control_receive_->status;
      const Errc error = control_receive_->error;
      match::release(*std::exchange(control_receive_, nullptr));
      if (error == success)
        sender_log_.on_control(status.source, static_cast<ControlTag>(status.tag), control_body_);
      if (error == Errc::dataplane_lost) return;
      if (error == Errc::out_of_memory) base::throw_heap_full();
    }
    matchers_.control().receive_watched(any_source, any_tag,
                                        std::as_writable_bytes(std::span(&control_body_, 1)), *this,
                                        control_receive_);
  }
}

// A peer announces that it has left only after sending its acknowledgements, so none is still to
// come.
void Incarnation::fail_sends_to_lost_peers() {
  for (const Rank peer : matchers_.departure().ranks_left())
    sender_log_.fail(peer, Errc::peer_lost);
  for (Rank peer = 0; is_final_ && peer < membership_.size; ++peer) {
    const transport::Connection* connection = peers_->find(peer);
    if (connection != nullptr && connection->error() != success)
      sender_log_.fail(peer, connection->error());
  }
}

LoggedGroup& Incarnation::add_group(match::Members members, Context context) {
  next_context_ = context + collective::GroupTable::contexts_per_group;
  if (context >= prologue_contexts_) ++groups_since_restore_;
  return *new LoggedGroup(*this, std::move(members), membership_.rank, context);
}

void Incarnation::release_group(LoggedGroup& group) noexcept {
  if (--group.references != 0) return;
  if (group.context() >= prologue_contexts_) --groups_since_restore_;
  matchers_.close(group.context());
  delete &group;
}

collective::Operation& Incarnation::enqueue(LoggedGroup& group,
                                            const collective::Arguments& arguments) {
  collective::Operation& operation = group.enqueue(arguments);
  operation.id = ++receives_.count;
  ++group.references;
  ++open_collectives_;
  return operation;
}

void Incarnation::on_collective_released(LoggedGroup& group) noexcept {
  --open_collectives_;
  release_group(group);
}

LoggedRequest& Incarnation::new_request(LoggedGroup& group, base::Completion::Kind kind,
                                        const Status& status) {
  LoggedRequest& request = requests_.acquire();
  request.start(kind, *this);
  request.is_matched = request.is_recorded = request.was_cancelled = false;
  request.watcher = nullptr;
  request.status = status;
  request.group = &group;
  request.peer = status.source == any_source ? any_source : group.members().job_rank(status.source);
  ++group.references;
  return request;
}

void Incarnation::give_up(base::Completion& request) noexcept {
  if (!request.done) ReceiveTracker::withdraw(static_cast<LoggedRequest&>(request));
  release(request);
}

void Incarnation::release(base::Completion& completion) noexcept {
  auto& request = static_cast<LoggedRequest&>(completion);
  request.staging.reset();
  request.destination.reset();
  requests_.release(request);
  release_group(*request.group);
}

// A replay delivers early what the rank later sent to itself, and a wildcard would match that. So
// it is recorded as having matched the rank that is gone, which fails it in a replay too.
void Incarnation::fail_unmatched(Completion& receive, Rank gone) {
  match::Receive& posted = *static_cast<LoggedRequest&>(receive).inner;
  posted.matcher().receiver().withdraw(posted);
  if (posted.status.source == any_source) {
    posted.status.source = gone;
    posted.watcher->on_matched();
  }
  posted.finish(Errc::peer_lost);
}

// The id comes from the peer and the sequence number. It cannot come from the count of receives,
// since another thread may be posting those in an order that a replay does not repeat.
LoggedRequest& Incarnation::send_synchronous(LoggedGroup& group, Rank to, Tag tag, Bytes data) {
  constexpr unsigned number_bits = 48;
  const Rank peer = group.members().job_rank(to);
  const Number number =
      sender_log_.send(peer, group.context(), tag, data, SenderLog::Mode::synchronous);
  LoggedRequest& request =
      new_request(group, base::Completion::Kind::logged_send, {to, tag, data.size()});
  request.number = number;
  request.id = static_cast<std::uint64_t>(peer + 1) << number_bits | number;
  sender_log_.await_ack(request);
  if (is_final_ || matchers_.departure().has_left(peer)) schedule();
  return request;
}

LoggedRequest& Incarnation::receive(LoggedGroup& group, Context context, const Status& pattern,
                                    MutableBytes buffer, base::HeapBytes staging,
                                    std::optional<LoggedRequest::Destination> destination) {
  determinants_.record_call({Call::receive, pattern.tag, context, pattern.source});
  LoggedRequest& request = new_request(group, base::Completion::Kind::logged_receive, pattern);
  request.context = context;
  request.buffer = buffer;
  request.staging = std::move(staging);
  request.destination = std::move(destination);
  if (group.last_probe && context == group.context()) [[unlikely]] {
    const auto [pattern_tag, found, was_in_prologue] = *group.last_probe;
    if (pattern.source == any_source && (pattern.tag == pattern_tag || pattern.tag == found.tag) &&
        was_in_prologue == receives_.is_in_prologue) {
      request.peer = group.members().job_rank(found.source);
    }
    group.last_probe.reset();
  }
  receives_.start(request);
  return request;
}

Errc Incarnation::probe(LoggedGroup& group, const Status& pattern, Status& found,
                        const ProbeFilter& filter) {
  const match::Members& members = group.members();
  const Rank peer = pattern.source == any_source ? any_source : members.job_rank(pattern.source);
  match::Matcher& matcher = matchers_.at(group.context());
  Errc outcome = matcher.receiver().probe({peer, pattern.tag}, found);
  if (filter) outcome = filter(matcher, {peer, pattern.tag}, outcome);
  if (outcome == success) found.source = members.rank_of(found.source);
  // A wildcard fails only once every other rank has left, which no restart changes.
  return peer != any_source && receives_.awaits_rejoin(outcome, peer) ? Errc::would_block : outcome;
}

void Incarnation::check_replay_complete() const {
  determinants_.check_replay_complete();
  sender_log_.check_replay_complete();
}

LoggedGroup::Check LoggedGroup::on_begun(const collective::Call& /*call*/) {
  return incarnation_.checks_calls() ? Check::agree_first : Check::none;
}

void LoggedGroup::choose_algorithm(collective::Schedule& schedule,
                                   const collective::Arguments& arguments,
                                   collective::OnWrongSize on_wrong_size) {
  if (!incarnation_.checks_calls() && plan_as_first_release(schedule, membership(), arguments))
    return;
  CollectiveRunner::choose_algorithm(schedule, arguments, on_wrong_size);
}

void LoggedGroup::on_released() noexcept { incarnation_.on_collective_released(*this); }

base::Completion* LoggedGroup::send(Rank to, Bytes data) {
  incarnation_.send(*this, context_ + 1, to, tag, data, SenderLog::Mode::asynchronous);
  return nullptr;
}

base::Completion& LoggedGroup::receive(Rank from, MutableBytes buffer) {
  return incarnation_.receive(*this, context_ + 1, {from, tag}, buffer);
}

}  // namespace oriel::recovery
