#include "tests/simulation/network.hpp"

namespace oriel::simulation {

using namespace std::chrono_literals;

Data pattern(std::size_t size, std::uint64_t seed) {
  Data data(size);
  for (std::byte& byte : data) {
    seed = seed * 6'364'136'223'846'793'005 + 1'442'695'040'888'963'407;
    byte = static_cast<std::byte>(seed >> 56);
  }
  return data;
}

SimulatedNode::SimulatedNode(Network& network, const Plan& plan, Rank rank,
                             std::uint64_t incarnation)
    : pool({.frames = plan.pool_frames}),
      window(plan.window_bytes),
      network_(network),
      rank_(rank),
      wire_{plan.max_payloads.contains(rank) ? plan.max_payloads.at(rank) : 1472, 128,
            plan.attaches_user_memory} {
  wire_.encrypts = !plan.in_the_clear.contains(rank);
  way = {wire_.max_payload, plan.is_shared, true};
  std::array<drivers::Driver*, 2> rails{};
  for (int rail = 0; rail < plan.rails; ++rail) {
    rails.at(rail) = &ports_.at(rail);
    if (!plan.faults.any()) continue;
    rails[rail] = &faults_.emplace_back(*rails[rail], pool, plan.faults, rank + rail * plan.ranks);
    rails[rail] = &audits_.emplace_back(*rails[rail], network.packet_numbers_);
  }
  std::vector<transport::Path> paths(plan.ranks);
  for (Rank peer = 0; peer < plan.ranks; ++peer) {
    const auto route = static_cast<drivers::Route>(peer);
    paths[peer] = {.driver = rails[0],
                   .route = route,
                   .second_rail = {rails[1], route},
                   .responder = plan.responder};
  }
  paths[rank] = {&loopback_};
  const std::string key = plan.keys.contains(rank) ? plan.keys.at(rank) : "the job's key";
  transport::Nonce nonce{};
  std::memcpy(nonce.data(), &incarnation, sizeof incarnation);
  const transport::Identity identity(std::as_bytes(std::span(key)), rank, incarnation, nonce);
  endpoint_ = &engine_.add_endpoint({.identity = identity,
                                     .paths = std::move(paths),
                                     .connect_timeout = plan.connect_timeout,
                                     .unexpected_limit = plan.unexpected_limit,
                                     .liveness = plan.liveness});
  region.memory = window;
  endpoint_->target_side.expose(region);
}

void SimulatedNode::Port::probe_host(drivers::Route route) noexcept {
  const auto& nodes = node.network_.nodes_;
  const auto found = nodes.find(static_cast<Rank>(route));
  if (found != nodes.end() && found->second->answers_probes) hosts_heard.insert(route);
}

// Like a ring, the wire keeps what the pool has no room for.
std::size_t SimulatedNode::Port::receive(std::span<pools::FragmentPtr> frames) noexcept {
  std::size_t count = 0;
  while (count < frames.size() && !arriving.empty() &&
         arriving.begin()->first <= node.network_.now()) {
    const Frame& frame = arriving.begin()->second;
    frames[count] = node.pool.take_copy(frame.bytes);
    if (!frames[count]) break;
    frames[count++]->is_marked = frame.is_marked;
    arriving.erase(arriving.begin());
  }
  return count;
}

void SimulatedNode::Port::transmit(std::span<pools::FragmentPtr> frames) noexcept {
  for (pools::FragmentPtr& frame : frames) {
    Data bytes(frame->size() + frame->tail().size());
    copy_bytes(bytes.data(), frame->bytes());
    copy_bytes(bytes.data() + frame->size(), frame->tail());
    node.network_.carry(
        {node.rank_, static_cast<Rank>(frame->route), std::move(bytes), false, rail});
    frame.reset();
  }
}

Network::Network(Plan plan)
    : plan_(std::move(plan)),
      fabrics_(plan_.rails, Fabric(plan_.links.value_or(Links{}))),
      random_(plan_.faults.seed) {
  for (Rank rank = 0; rank < plan_.started; ++rank) restart(rank);
}

void Network::restart(Rank rank) {
  nodes_[rank] = std::make_unique<SimulatedNode>(*this, plan_, rank, ++incarnations_);
}

void Network::step() {
  now_ += plan_.step;
  for (Fabric& fabric : fabrics_) {
    for (auto& [left, frame] : fabric.advance(now_)) arrive(std::move(frame), left);
  }
  for (const auto& [rank, node] : nodes_) {
    if (!node->is_away) node->engine_.poll(now_);
  }
}

void Network::run_for(Duration duration) {
  for (const Time end = now_ + duration; now_ < end;) step();
}

bool Network::run_until(const std::function<bool()>& reached) {
  for (const Time end = now_ + 2'000'000 * plan_.step; now_ < end; step()) {
    if (reached()) return true;
  }
  return false;
}

void Network::connect(Rank from, Rank to) {
  nodes_[from]->endpoint().peers.connect(to);
  settle();
}

void Network::carry(Frame frame) {
  const Fate fate = hook ? hook(frame) : Fate::deliver;
  if (fate == Fate::deliver) return inject(std::move(frame));
  if (fate == Fate::hold) held.push_back(std::move(frame));
}

void Network::inject(Frame frame) {
  Fabric& fabric = fabrics_.at(frame.rail);
  plan_.links ? fabric.send(std::move(frame), now_) : arrive(std::move(frame), now_);
}

void Network::arrive(Frame frame, Time sent) {
  if (frame.from == outsider) return on_cross_traffic(frame, sent);
  const auto node = nodes_.find(frame.to);
  if (node == nodes_.end()) return;
  if (node->second->ports_.at(frame.rail).arriving.size() >= plan_.receive_ring) {
    ++node->second->ring_overflows;
    return;
  }
  const Duration extra(random_() % (plan_.jitter.count() + 1));
  node->second->ports_.at(frame.rail)
      .arriving.emplace(sent + plan_.latency + extra, std::move(frame));
}

void Network::drop_one(const std::function<bool(const Frame&)>& chosen, int skipped) {
  hook = [chosen, skipped](const Frame& frame) mutable {
    return chosen(frame) && skipped-- == 0 ? Fate::drop : Fate::deliver;
  };
}

rma::OriginEpoch& Network::lock(Rank from, Rank to, rma::LockKind kind) {
  rma::Window window{std::vector<rma::Part>(plan_.ranks)};
  window.parts[to] = {.peer = to, .key = nodes_[to]->region.key};
  return *nodes_[from]->endpoint().origin_side.open(window, to, kind, nullptr, nullptr);
}

Errc Network::outcome_of(const std::function<Errc()>& attempt) {
  Errc outcome = Errc::would_block;
  return run_until([&] { return (outcome = attempt()) != Errc::would_block; }) ? outcome
                                                                               : Errc::would_block;
}

Errc Network::flush(rma::OriginEpoch& access) {
  const std::uint64_t ticket = access.flush();
  return outcome_of([&] { return access.flushed(ticket); });
}

Errc Network::unlock(rma::OriginEpoch& access) {
  access.unlock();
  const Errc outcome = outcome_of([&] { return access.unlocked(); });
  access.retire();
  return outcome;
}

Errc Network::start(rma::OriginEpoch& access, const rma::Operation& operation,
                    std::uint64_t offset) {
  return outcome_of([&] { return access.start(operation, offset); });
}

Errc Network::wait(const base::Completion& request) {
  return outcome_of([&] { return request.done ? request.error : Errc::would_block; });
}

rma::Operation put(Bytes data) { return {.bytes = data.size(), .operand = data.data()}; }

rma::Operation get(MutableBytes result) {
  return {.kind = rma::Operation::Kind::get, .bytes = result.size(), .result = result.data()};
}

rma::Operation increment(std::uint64_t& before) {
  static constexpr std::uint64_t one = 1;
  return {.kind = rma::Operation::Kind::get_accumulate,
          .element = datatype::Element::u64,
          .reduction = Reduction::sum,
          .bytes = sizeof one,
          .operand = &one,
          .result = &before};
}

std::uint64_t word_at(const Data& memory, std::size_t offset) {
  std::uint64_t word = 0;
  std::memcpy(&word, &memory.at(offset), sizeof word);
  return word;
}

}  // namespace oriel::simulation
