// A session's meetings and messages.
#include "recovery/session.hpp"

#include <charconv>

#include "pools/heap.hpp"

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

Session::Session(const FilePath& directory, collective::Place place, Logger& logger, Board& board)
    : directory_(directory),
      place_(place),
      board_(board),
      checks_calls_(mark_as_checking(directory)),
      restored_(Checkpoint::read(checkpoint_path(), place.size, restored_state_)),
      journal_(logger, restored_ ? std::optional(restored_->bookmark) : std::nullopt),
      sends_(directory, place.size, journal_, post_),
      receives_(place.size, journal_, post_),
      world_(*this, match::Members(place.size), place.rank, world_context) {
  for (Rank peer = 0; restored_ && peer < place.size; ++peer) {
    receives_.from[peer].later = restored_->peers[peer].received;
  }
}

// The greeting also completes synchronous sends, so the events behind it must be safe.
std::string Session::detach() {
  listening_ = nullptr;
  receives_.suspend();
  sends_.suspend();
  journal_.secure();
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

void Session::attach(collective::Groups& groups, transport::Peers& peers,
                     std::span<const std::string> greetings) {
  groups.submit_to(*this);
  post_.attach(groups, peers);
  peers_ = &peers;
  has_lost_touch_ = false;
  if (greetings.empty() || failure_) return;
  receives_.resume();
  for (Rank peer = 0; peer < place_.size; ++peer) {
    sends_.resume(peer, runs_from(place_.rank, greetings[peer]));
  }
  take_notices();
  post_.transmit();
}

void Session::make_final() {
  is_final_ = true;
  if (failure_) return;
  receives_.make_final();
  stir();
}

void Session::fail(const Error& error) {
  if (failure_) return;
  failure_ = error;
  const auto cause = static_cast<Errc>(error.code().value());
  if (cause != Errc::peer_lost) {
    board_.complain(fmt::format("rank {}: {}", place_.rank, error.what()));
  }
  receives_.fail(cause);
  for (Rank peer = 0; peer < place_.size; ++peer) sends_.fail(peer, cause);
}

void Session::stir() noexcept {
  is_stirred_ = true;
  post_.notices().stir();
}

void Session::on_lost() noexcept {
  has_lost_touch_ = true;
  stir();
}

void Session::on_stirred() {
  is_stirred_ = false;
  if (failure_) return;
  try {
    if (receives_.failure) throw Error(*receives_.failure);
    for (const auto& [peer, number] : std::exchange(receives_.receipts_due, {})) {
      journal_.secure();
      post_.notify(peer, Notice::received, {number, number + 1});
    }
    take_notices();
    fail_sends_to_gone_peers();
    post_.transmit();
  } catch (const Error& error) {
    fail(error);
  }
}

void Session::take_notices() {
  while (listening_ == nullptr || listening_->done) {
    if (listening_ != nullptr) {
      const auto [source, tag, bytes] = listening_->status;
      const Errc error = listening_->error;
      match::Store::release(*std::exchange(listening_, nullptr));
      if (error == success) sends_.on_notice(source, static_cast<Notice>(tag), heard_);
      if (error == Errc::dataplane_lost) return;
      if (error == Errc::out_of_memory) pools::throw_heap_full();
    }
    post_.notices().receive_watched(
        any_source, any_tag, std::as_writable_bytes(std::span(&heard_, 1)), *this, listening_);
  }
}

// A peer says that it has left only once it has sent its receipts.
void Session::fail_sends_to_gone_peers() {
  for (const Rank peer : post_.departure().ranks_left()) sends_.fail(peer, Errc::peer_lost);
  for (Rank peer = 0; is_final_ && peer < place_.size; ++peer) {
    const transport::Connection* connection = peers_->find(peer);
    if (connection != nullptr && connection->error() != success)
      sends_.fail(peer, connection->error());
  }
}

Circle& Session::add_circle(match::Members members, Context context) {
  next_context_ = context + collective::Groups::contexts_per_group;
  if (context >= prologue_contexts_) ++later_circles_;
  return *new Circle(*this, std::move(members), place_.rank, context);
}

void Session::let_go(Circle& circle) noexcept {
  if (--circle.users != 0) return;
  if (circle.context() >= prologue_contexts_) --later_circles_;
  post_.close(circle.context());
  delete &circle;
}

Operation& Session::begin(Circle& circle, match::Request::Kind kind, const Status& status) {
  Operation& operation = operations_.acquire();
  operation.owner = this;
  operation.stands_for = kind;
  operation.done = operation.is_matched = operation.is_recorded = operation.is_withheld = false;
  operation.error = success;
  operation.watcher = nullptr;
  operation.status = status;
  operation.circle = &circle;
  operation.peer =
      status.source == any_source ? any_source : circle.members().job_rank(status.source);
  ++circle.users;
  return operation;
}

void Session::give_up(match::Foreign& request) noexcept {
  Receives::withdraw(static_cast<Operation&>(request));
  release(request);
}

void Session::release(match::Foreign& request) noexcept {
  auto& operation = static_cast<Operation&>(request);
  operation.heap.reset();
  operation.target.reset();
  operations_.release(operation);
  let_go(*operation.circle);
}

// Its id owes nothing to the count of receives, which another thread may be making.
Operation& Session::send_synchronous(Circle& circle, Rank to, Tag tag, Bytes data) {
  constexpr unsigned number_bits = 48;
  const Rank peer = circle.members().job_rank(to);
  const Number number = sends_.send(peer, circle.context(), tag, data, Sends::Mode::synchronous);
  Operation& operation = begin(circle, match::Request::Kind::send, {to, tag, data.size()});
  operation.number = number;
  operation.id = static_cast<std::uint64_t>(peer + 1) << number_bits | number;
  sends_.await_receipt(operation);
  if (is_final_ || post_.departure().has_announced(peer)) stir();
  return operation;
}

Operation& Session::receive(Circle& circle, Context context, const Status& pattern,
                            MutableBytes landing, pools::HeapBytes heap,
                            std::optional<Operation::Target> target) {
  journal_.note({Call::receive, pattern.tag, context, pattern.source});
  Operation& operation = begin(circle, match::Request::Kind::receive, pattern);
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

Errc Session::probe(Circle& circle, const Status& pattern, Status& found, const Verdict& verdict) {
  const match::Members& members = circle.members();
  const Rank peer = pattern.source == any_source ? any_source : members.job_rank(pattern.source);
  match::Matcher& matcher = post_.at(circle.context());
  Errc outcome = matcher.inbox().probe({peer, pattern.tag}, found);
  if (verdict) outcome = verdict(matcher, {peer, pattern.tag}, outcome);
  if (outcome == success) found.source = members.rank_of(found.source);
  return receives_.awaits_meeting(outcome, peer) ? Errc::would_block : outcome;
}

void Session::check_ended() const {
  journal_.check_ended();
  sends_.check_ended();
}

Circle::Check Circle::on_begun(const collective::Call& /*call*/) {
  return session_.checks_calls() ? Check::agree_first : Check::none;
}

match::Request* Circle::send(Rank to, Bytes data) {
  session_.send(*this, context_ + 1, to, tag, data, Sends::Mode::asynchronous);
  return nullptr;
}

match::Request& Circle::receive(Rank from, MutableBytes buffer) {
  return session_.receive(*this, context_ + 1, {from, tag}, buffer);
}

}  // namespace oriel::recovery
