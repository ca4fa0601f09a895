// A window holds a ticket counter, and then a page that each exclusive holder reads and rewrites.
#include "tests/simulation/chaos.hpp"

#include <fmt/core.h>

#include <boost/container_hash/hash.hpp>
#include <list>
#include <set>

#include "tests/simulation/actor.hpp"
#include "tests/simulation/network.hpp"

namespace oriel::simulation {
namespace {

using namespace std::chrono_literals;
using rma::LockKind;

constexpr std::size_t page_offset = 8;
constexpr std::size_t page_words = 400;
constexpr Rank nobody = -1;

struct Violation : std::runtime_error {
  using runtime_error::runtime_error;
};

template <class... Facts>
void check(bool holds, fmt::format_string<Facts...> what, Facts&&... facts) {
  if (!holds) throw Violation(fmt::format(what, std::forward<Facts>(facts)...));
}

/// What the origins know of one rank's window.
struct Book {
  std::map<const rma::OriginEpoch*, std::pair<Rank, LockKind>> holders;
  std::set<std::uint64_t> tickets;
  std::uint64_t tickets_asked = 0;
  std::uint64_t writes_asked = 0;
  std::uint64_t writes_done = 0;
  bool is_torn = false;
};

class Chaos {
 public:
  explicit Chaos(std::uint64_t seed) : random_(seed), plan_(draw_plan(seed)), network_(plan_) {}

  Verdict run() {
    try {
      network_.hook = [this](const Frame& frame) { return fate_of(frame); };
      for (Rank rank = 0; rank < plan_.ranks; ++rank) greet_all(rank);
      cast();
      play();
      audit();
    } catch (const Violation& violation) {
      verdict_.violation = violation.what();
    }
    return verdict_;
  }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }
  Duration up_to(Duration most) { return Duration(below(most.count())); }
  Rank any_rank() { return static_cast<Rank>(below(plan_.ranks)); }
  double chance() { return std::array{0.0, 0.01, 0.05, 0.2}[below(4)]; }

  Plan draw_plan(std::uint64_t seed) {
    Plan plan{.ranks = 2 + static_cast<int>(below(3)),
              .pool_frames = 256,
              .window_bytes = page_offset + 8 * page_words,
              .unexpected_limit = below(4) == 0 ? 0U : 1U << 20,
              .latency = 5us + up_to(35us),
              .jitter = below(4) == 0 ? Duration() : up_to(60us),
              .attaches_user_memory = below(2) == 0,
              .is_shared = below(4) != 0,
              .faults = {chance(), chance(), chance(), chance(), seed},
              .connect_timeout = 10s,
              .rails = below(3) == 0 ? 2 : 1,
              .liveness = {100ms}};
    if (below(4) == 0) plan.max_payloads[0] = transport::least_max_payload;
    if (below(4) == 0)
      plan.links = Links{.buffer_bytes = 12'000, .marking_bytes = 6000U << below(2)};
    for (Rank rank = 0; seed % 4 == 0 && rank < plan.ranks; ++rank) plan.in_the_clear.insert(rank);
    return plan;
  }

  /// In a quarter of the seeds, the path takes these frames in turn, and drops longer ones.
  std::vector<std::size_t> draw_path_mtus() {
    if (below(4) != 0) return {1472};
    return {transport::least_max_payload + below(900), 1472,
            transport::least_max_payload + below(900)};
  }

  Fate fate_of(const Frame& frame) {
    ++verdict_.frames;
    boost::hash_combine(verdict_.trace, network_.now().time_since_epoch().count());
    boost::hash_combine(verdict_.trace, word_at(frame.bytes, 0));  // has the CRC of the rest
    const Duration age = network_.now().time_since_epoch();
    if (frame.bytes.size() > path_mtus_[age / 20ms % path_mtus_.size()]) return Fate::drop;
    const bool is_cut = (mute_ >> frame.from & 1) != 0 || (deaf_ >> frame.to & 1) != 0;
    const bool is_derailed = frame.rail == derailed_ && network_.now() < rerailed_at_;
    return is_derailed || (is_cut && network_.now() < healed_at_) ? Fate::drop : Fate::deliver;
  }

  void greet_all(Rank rank) {
    for (Rank peer = 0; peer < plan_.ranks; ++peer) network_[rank].endpoint().peers.connect(peer);
    for (Rank peer = 0; peer < plan_.ranks; ++peer) {
      const transport::Connection& connection = network_[rank].endpoint().peers.connect(peer);
      check(network_.run_until([&] { return connection.has_opened(); }),
            "progress: rank {} never met rank {}", rank, peer);
    }
  }

  void cast() {
    for (Rank rank = 0; rank < plan_.ranks; ++rank) {
      const Rank peer = any_rank();
      actors_[rank].push_back(talk(rank, peer, sizes_.emplace_back(draw_sizes())));
      actors_[peer].push_back(listen(peer, rank, sizes_.back()));
      for (int left = 2; left > 0; --left) actors_[rank].push_back(run_epochs(rank));
    }
  }

  std::vector<std::size_t> draw_sizes() {
    std::vector<std::size_t> sizes(12);
    for (std::size_t& size : sizes) size = below(std::size_t{1} << below(17));
    return sizes;
  }

  void play() {
    const Time kill_at = below(3) == 0 ? network_.now() + up_to(3ms) : Time::max();
    const auto is_over = [&] {
      if (victim_ == nobody && network_.now() >= kill_at) kill(any_rank());
      if (network_.now() >= healed_at_ && below(1000) == 0 && partitions_left_-- > 0) {
        mute_ = below(16);
        deaf_ = below(16);
        healed_at_ = network_.now() + up_to(3ms);
      }
      if (plan_.rails == 2 && below(2000) == 0) {
        derailed_ = static_cast<transport::Rail>(below(2));
        rerailed_at_ = network_.now() + up_to(40ms);
      }
      if (below(50) == 0) network_[any_rank()].is_away = below(4) == 0;
      bool is_busy = false;
      for (auto& [rank, actors] : actors_) {
        for (Actor& actor : actors) is_busy |= actor.advance();
      }
      return !is_busy;
    };
    check(network_.run_until(is_over), "progress: the job is stuck");
    for (Rank rank = 0; rank < plan_.ranks; ++rank) network_[rank].is_away = false;
  }

  // The successor says hello at most, so nothing that was meant for the victim may show at it.
  void kill(Rank rank) {
    verdict_.has_killed = true;
    victim_ = rank;
    network_.restart(rank);
    actors_.erase(rank);
    for (auto& [target, book] : books_) {
      for (const auto& [access, hold] : book.holders) {
        book.is_torn |= hold == std::pair(rank, LockKind::exclusive) && target != rank;
      }
      std::erase_if(book.holders, [rank](const auto& hold) { return hold.second.first == rank; });
    }
    if (below(3) == 0) return;
    for (Rank peer = 0; peer < plan_.ranks; ++peer) network_[rank].endpoint().peers.connect(peer);
  }

  /// Whether all is well. Only a death excuses an error.
  bool went_well(Errc outcome, Rank peer, bool may_be_torn = false) const {
    check(outcome == success || (outcome == Errc::peer_lost && peer == victim_) ||
              (outcome == Errc::owner_died && may_be_torn),
          "isolation: error {} from rank {}", static_cast<int>(outcome), peer);
    return outcome == success;
  }

  Actor talk(Rank rank, Rank peer, const std::vector<std::size_t>& sizes) {
    match::Matcher& matcher = network_[rank].messages();
    std::list<std::pair<Data, match::Send*>> open;
    for (std::size_t next = 0; (next < sizes.size() && peer != victim_) || !open.empty();) {
      if (next < sizes.size() && peer != victim_ && open.size() < 4) {
        auto& [data, send] = open.emplace_back(pattern(sizes[next], next + rank), nullptr);
        send = &matcher.send(peer, next++, data, below(4) == 0);
        continue;
      }
      match::Send* oldest = open.front().second;
      co_yield [oldest] { return oldest->done; };
      went_well(oldest->error, peer);
      matcher.release(*oldest);
      open.pop_front();
    }
  }

  Actor listen(Rank rank, Rank peer, const std::vector<std::size_t>& sizes) {
    match::Matcher& matcher = network_[rank].messages();
    for (std::size_t next = 0; next < sizes.size(); ++next) {
      const Time due = network_.now() + up_to(80us);
      co_yield [this, due] { return network_.now() >= due; };
      if (peer == victim_) break;
      Data room(sizes[next]);
      match::Receive* receive = &matcher.receive(peer, any_tag, room);
      co_yield [receive] { return receive->done; };
      const Tag tag = receive->status.tag;
      if (receive->error != Errc::peer_lost) {
        check(tag >= next, "exactly once: message {} of rank {} came again", tag, peer);
        check(tag == next, "order: message {} of rank {} passed {}", tag, peer, next);
      }
      if (went_well(receive->error, peer)) {
        check(room == pattern(sizes[next], next + peer), "bytes: message {} of rank {}", tag, peer);
      }
      matcher.release(*receive);
    }
  }

  Actor run_epochs(Rank rank) {
    for (int left = 5; left > 0; --left) {
      const Rank target = any_rank();
      if (target == victim_) continue;
      Book& book = books_[target];
      const LockKind kind = below(2) == 0 ? LockKind::exclusive : LockKind::shared;
      if (kind == LockKind::exclusive) writers_.emplace(rank, target);
      rma::OriginEpoch* access = &network_.lock(rank, target, kind);
      const std::uint64_t done_before = book.writes_done;
      std::vector<std::uint64_t> page(page_words);
      std::uint64_t ticket = 0;

      ++book.tickets_asked;
      co_yield started(access, increment(ticket), 0);
      co_yield started(access, get(std::as_writable_bytes(std::span(page))), page_offset);
      const std::uint64_t flush = access->flush();
      co_yield [access, flush] { return access->flushed(flush) != Errc::would_block; };
      const bool holds = went_well(access->flushed(flush), target, may_be_torn(target));
      if (holds) {
        enter(book, *access, rank, kind);
        check(book.tickets.insert(ticket).second, "atomicity: ticket {} was drawn twice", ticket);
        check(std::ranges::count(page, page[0]) == std::ssize(page), "exclusion: a page is torn");
        check(page[0] >= done_before, "exclusion: write {} is missing", done_before);
        const Time due = network_.now() + up_to(100us);
        co_yield [this, due] { return network_.now() >= due; };
      }
      const bool writes = holds && kind == LockKind::exclusive;
      if (writes) {
        ++book.writes_asked;
        std::ranges::fill(page, page[0] + 1);
        co_yield started(access, put(std::as_bytes(std::span(page))), page_offset);
      }
      book.holders.erase(access);
      access->unlock();
      co_yield [access] { return access->unlocked() != Errc::would_block; };
      if (went_well(access->unlocked(), target, may_be_torn(target)) && writes) ++book.writes_done;
      access->return_buffers();
      access->retire();
    }
  }

  static std::function<bool()> started(rma::OriginEpoch* access, const rma::Operation& operation,
                                       std::uint64_t offset) {
    return [=] { return access->start(operation, offset) != Errc::would_block; };
  }

  [[nodiscard]] bool may_be_torn(Rank target) const { return writers_.contains({victim_, target}); }

  static void enter(Book& book, const rma::OriginEpoch& access, Rank rank, LockKind kind) {
    check(!book.is_torn, "owner died: rank {} was not told", rank);
    for (const auto& [other, hold] : book.holders) {
      check(kind == LockKind::shared && hold.second == LockKind::shared,
            "exclusion: ranks {} and {} hold one lock", rank, hold.first);
    }
    book.holders[&access] = {rank, kind};
  }

  void audit() {
    if (victim_ != nobody) greet_all(victim_);
    network_.run_for(2ms);
    for (Rank rank = 0; rank < plan_.ranks; ++rank) audit(rank);
    check(network_.run_until([&] {
      for (Rank rank = 0; rank < plan_.ranks; ++rank) {
        if (network_[rank].pool.in_use() != 0) return false;
      }
      return true;
    }),
          "fragments: some never came back to their pool");
  }

  void audit(Rank rank) {
    const Book& book = books_[rank];
    const Data& window = network_[rank].window;
    if (rank == victim_) {
      check(window == Data(window.size()), "incarnations: the successor's window was written");
    } else {
      const std::uint64_t drawn = word_at(window, 0);
      const std::uint64_t written = word_at(window, page_offset);
      check(drawn <= book.tickets_asked, "exactly once: {} tickets for {}", drawn,
            book.tickets_asked);
      check(drawn >= book.tickets.size(), "atomicity: {} tickets of {}", drawn,
            book.tickets.size());
      check(written >= book.writes_done && written <= book.writes_asked,
            "exclusion: {} writes of {}", written, book.writes_done);
    }
    match::Matcher& matcher = network_[rank].messages();
    for (Rank peer = 0; peer < plan_.ranks; ++peer) {
      while (drain(matcher, peer)) {
        check(peer == victim_, "exactly once: rank {} has a message left", rank);
      }
    }
  }

  /// Drops one message that waits for a receive, if there is one.
  static bool drain(match::Matcher& matcher, Rank peer) {
    match::Receive& receive = matcher.receive(peer, any_tag, {});
    const bool has_matched = receive.status.tag != any_tag;
    matcher.give_up(receive);
    return has_matched;
  }

  std::mt19937_64 random_;
  Plan plan_;
  std::vector<std::size_t> path_mtus_ = draw_path_mtus();
  std::list<std::vector<std::size_t>> sizes_;
  std::map<Rank, std::list<Actor>> actors_;  // their buffers outlast the engines
  Network network_;
  std::map<Rank, Book> books_;
  std::set<std::pair<Rank, Rank>> writers_;  // origin and target
  Rank victim_ = nobody;
  int partitions_left_ = 3;
  std::size_t mute_ = 0;  // a bit for each rank
  std::size_t deaf_ = 0;
  Time healed_at_;
  transport::Rail derailed_ = 0;
  Time rerailed_at_;
  Verdict verdict_;
};

}  // namespace

Verdict run_chaos(std::uint64_t seed) { return Chaos(seed).run(); }

}  // namespace oriel::simulation
