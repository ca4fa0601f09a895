// A session's meetings and messages.
#include "recovery/incarnation.hpp"

#include <charconv>

#include "base/heap.hpp"

namespace oriel::recovery {
namespace {

// A greeting is a list of "SENDER FIRST END", for the runs of messages that its rank has.
NumberSet runs_from(Rank sender, const std::string& greeting) {
  NumberSet numbers;
  std::string_view rest = greeting;
  const auto read = [&rest](auto& number) {
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
    rest.remove_prefix(std::min<std::size_t>(end - rest.begin() + 1, rest.size()));
    return error == std::errc();
  };
  Rank rank = 0;
  for (Number first = 0, end = 0; read(rank) && read(first) && read(end) && rank <= sender;) {
    if (rank == sender) numbers.add(first, end);
  }
  return numbers;
}

// Ranks agree on each collective call in logged messages. Logs from before 0.2 have none of those,
// so a replay of them must not either. A file marks the directories whose logs do.
bool mark_as_checking(const FilePath& directory) {
  const FilePath mark = directory / "checks-calls";
  std::error_code unknown;
  if (std::filesystem::is_empty(directory, unknown)) create_file(mark, 1);
  return std::filesystem::exists(mark, unknown);
}

}  // namespace

Incarnation::Incarnation(const FilePath& directory, collective::GroupMembership place,
                         EventLogger& logger, JobControlPage& board)
    : directory_(directory),
      place_(place),
      control_page_(board),
      checks_calls_(mark_as_checking(directory)),
      restored_(Checkpoint::read(checkpoint_path(), place.size, restored_state_)),
      determinants_(logger, restored_ ? std::optional(restored_->bookmark) : std::nullopt),
      sends_(directory, place.size, determinants_, matchers_),
      receives_(place.size, determinants_, matchers_),
      world_(*this, match::Members(place.size), place.rank, world_context) {
  for (Rank peer = 0; restored_ && peer < place.size; ++peer) {
    receives_.from[peer].later = restored_->peers[peer].received;
  }
}

// The greeting also completes synchronous sends, so the events behind it must be safe.
std::string Incarnation::detach() {
  listening_ = nullptr;
  receives_.suspend();
  sends_.suspend();
  determinants_.secure();
  std::string greeting;
  for (Rank peer = 0; peer < place_.size; ++peer) {
    for (const NumberSet* set : {&receives_.from[peer].in_prologue, &receives_.from[peer].later}) {
      for (const auto& [first, end] : set->runs()) {
        greeting += fmt::format("{} {} {} ", peer, first, end);
      }
    }
  }
  return greeting;
}

void Incarnation::attach(collective::GroupTable& groups, transport::Peers& peers,
                         std::span<const std::string> greetings) {
  groups.set_owner(*this);
  matchers_.attach(groups, peers);
  peers_ = &peers;
  has_lost_touch_ = false;
  if (greetings.empty() || failure_) return;
  receives_.resume();
  for (Rank peer = 0; peer < place_.size; ++peer) {
    sends_.resume(peer, runs_from(place_.rank, greetings[peer]));
  }
  take_notices();
  matchers_.transmit();
}

void Incarnation::make_final() {
  is_final_ = true;
  if (failure_) return;
  receives_.make_final();
  stir();
}

void Incarnation::fail(const Error& error) {
  if (failure_) return;
  failure_ = error;
  const auto cause = static_cast<Errc>(error.code().value());
  if (cause != Errc::peer_lost) {
    control_page_.set_abort_reason(fmt::format("rank {}: {}", place_.rank, error.what()));
  }
  receives_.fail(cause);
  for (Rank peer = 0; peer < place_.size; ++peer) sends_.fail(peer, cause);
}

void Incarnation::stir() noexcept {
  is_stirred_ = true;
  matchers_.notices().schedule();
}

void Incarnation::on_lost() noexcept {
  has_lost_touch_ = true;
  stir();
}

void Incarnation::on_scheduled() {
  is_stirred_ = false;
  if (failure_) return;
  try {
    if (receives_.failure) throw Error(*receives_.failure);
    for (const auto& [peer, number] : std::exchange(receives_.receipts_due, {})) {
      determinants_.secure();
      matchers_.notify(peer, ControlTag::received, {number, number + 1});
    }
    take_notices();
    fail_sends_to_gone_peers();
    matchers_.transmit();
  } catch (const Error& error) {
    fail(error);
  }
}

void Incarnation::take_notices() {
  while (listening_ == nullptr || listening_->done) {
    if (listening_ != nullptr) {
      const auto [source, tag, bytes] = listening_->status;
      const Errc error = listening_->error;
      match::release(*std::exchange(listening_, nullptr));
      if (error == success) sends_.on_notice(source, static_cast<ControlTag>(tag), heard_);
      if (error == Errc::dataplane_lost) return;
      if (error == Errc::out_of_memory) base::throw_heap_full();
    }
    matchers_.notices().receive_watched(
        any_source, any_tag, std::as_writable_bytes(std::span(&heard_, 1)), *this, listening_);
  }
}

// A peer says that it has left only once it has sent its receipts.
void Incarnation::fail_sends_to_gone_peers() {
  for (const Rank peer : matchers_.departure().ranks_left()) sends_.fail(peer, Errc::peer_lost);
  for (Rank peer = 0; is_final_ && peer < place_.size; ++peer) {
    const transport::Connection* connection = peers_->find(peer);
    if (connection != nullptr && connection->error() != success)
      sends_.fail(peer, connection->error());
  }
}

LoggedGroup& Incarnation::add_circle(match::Members members, Context context) {
  next_context_ = context + collective::GroupTable::contexts_per_group;
  if (context >= prologue_contexts_) ++later_circles_;
  return *new LoggedGroup(*this, std::move(members), place_.rank, context);
}

void Incarnation::let_go(LoggedGroup& circle) noexcept {
  if (--circle.users != 0) return;
  if (circle.context() >= prologue_contexts_) --later_circles_;
  matchers_.close(circle.context());
  delete &circle;
}

LoggedRequest& Incarnation::begin(LoggedGroup& circle, base::Completion::Kind kind,
                                  const Status& status) {
  LoggedRequest& operation = operations_.acquire();
  operation.start(kind, *this);
  operation.is_matched = operation.is_recorded = operation.is_withheld = false;
  operation.watcher = nullptr;
  operation.status = status;
  operation.circle = &circle;
  operation.peer =
      status.source == any_source ? any_source : circle.members().job_rank(status.source);
  ++circle.users;
  return operation;
}

void Incarnation::give_up(base::Completion& request) noexcept {
  if (!request.done) ReceiveTracker::withdraw(static_cast<LoggedRequest&>(request));
  release(request);
}

void Incarnation::release(base::Completion& request) noexcept {
  auto& operation = static_cast<LoggedRequest&>(request);
  operation.heap.reset();
  operation.target.reset();
  operations_.release(operation);
  let_go(*operation.circle);
}

// Its id owes nothing to the count of receives, which another thread may be making.
LoggedRequest& Incarnation::send_synchronous(LoggedGroup& circle, Rank to, Tag tag, Bytes data) {
  constexpr unsigned number_bits = 48;
  const Rank peer = circle.members().job_rank(to);
  const Number number =
      sends_.send(peer, circle.context(), tag, data, SenderLog::Mode::synchronous);
  LoggedRequest& operation =
      begin(circle, base::Completion::Kind::logged_send, {to, tag, data.size()});
  operation.number = number;
  operation.id = static_cast<std::uint64_t>(peer + 1) << number_bits | number;
  sends_.await_receipt(operation);
  if (is_final_ || matchers_.departure().has_left(peer)) stir();
  return operation;
}

LoggedRequest& Incarnation::receive(LoggedGroup& circle, Context context, const Status& pattern,
                                    MutableBytes landing, base::HeapBytes heap,
                                    std::optional<LoggedRequest::Target> target) {
  determinants_.note({Call::receive, pattern.tag, context, pattern.source});
  LoggedRequest& operation = begin(circle, base::Completion::Kind::logged_receive, pattern);
  operation.context = context;
  operation.landing = landing;
  operation.heap = std::move(heap);
  operation.target = std::move(target);
  if (circle.sighting && context == circle.context()) [[unlikely]] {
    const auto [asked, found, was_in_prologue] = *circle.sighting;
    if (pattern.source == any_source && (pattern.tag == asked || pattern.tag == found.tag) &&
        was_in_prologue == receives_.is_in_prologue) {
      operation.peer = circle.members().job_rank(found.source);
    }
    circle.sighting.reset();
  }
  receives_.start(operation);
  return operation;
}

Errc Incarnation::probe(LoggedGroup& circle, const Status& pattern, Status& found,
                        const Verdict& verdict) {
  const match::Members& members = circle.members();
  const Rank peer = pattern.source == any_source ? any_source : members.job_rank(pattern.source);
  match::Matcher& matcher = matchers_.at(circle.context());
  Errc outcome = matcher.receiver().probe({peer, pattern.tag}, found);
  if (verdict) outcome = verdict(matcher, {peer, pattern.tag}, outcome);
  if (outcome == success) found.source = members.rank_of(found.source);
  return receives_.awaits_meeting(outcome, peer) ? Errc::would_block : outcome;
}

void Incarnation::check_ended() const {
  determinants_.check_ended();
  sends_.check_ended();
}

LoggedGroup::Check LoggedGroup::on_begun(const collective::Call& /*call*/) {
  return session_.checks_calls() ? Check::agree_first : Check::none;
}

base::Completion* LoggedGroup::send(Rank to, Bytes data) {
  session_.send(*this, context_ + 1, to, tag, data, SenderLog::Mode::asynchronous);
  return nullptr;
}

base::Completion& LoggedGroup::receive(Rank from, MutableBytes buffer) {
  return session_.receive(*this, context_ + 1, {from, tag}, buffer);
}

}  // namespace oriel::recovery
