#include "collective/deadlock_detector.hpp"

#include "match/records.hpp"

namespace oriel::collective {
namespace {

transport::Channel control_channel(transport::Connection& connection) {
  return {connection, transport::Service::message_control, match::no_context};
}

}  // namespace

void DeadlockDetector::begin(const Call& call, Rank partner) {
  own_ = {static_cast<std::uint32_t>(peers_.rank()), own_.number + 1, call};
  partner_ = partner;
  heard_.clear();
  heard_version_ = 0;
  has_asked_ = false;
}

std::optional<DeadlockDetector::Chain> DeadlockDetector::look() {
  const auto own = std::ranges::find(heard_, own_.rank, &Wait::rank);
  Chain chain{own_};
  chain.insert(chain.end(), heard_.begin(),
               heard_.begin() + std::min<std::ptrdiff_t>(own - heard_.begin(), longest_chain - 1));
  if (std::exchange(chain_, chain) != chain) ++version_;
  ask();
  answer();
  if (own == heard_.end() || *own != own_) return std::nullopt;
  return Chain(heard_.begin(), own);
}

// Neither a question nor an answer may pass a send that still waits for room.

void DeadlockDetector::ask() {
  transport::Connection& connection = peers_.connect(partner_);
  if (connection.has_unsent() || std::exchange(has_asked_, true)) return;
  control_channel(connection)
      .post(match::ControlRecord::wait_question, 0, match::Control{heard_version_, own_.number});
}

void DeadlockDetector::answer() {
  std::array<Wait, longest_chain> waits{};
  std::ranges::copy(chain_, waits.begin());
  boost::unordered::erase_if(questions_, [&](const auto& entry) {
    const auto& [asker, question] = entry;
    transport::Connection& connection = peers_.connect(asker);
    if (question.known_version == version_ || connection.has_unsent()) return false;
    control_channel(connection)
        .post(match::ControlRecord::wait_chain, 0, match::Control{version_, question.number},
              waits);
    return true;
  });
}

void DeadlockDetector::on_question(Rank asker, std::uint32_t number, std::uint64_t known_version) {
  questions_[asker] = {number, known_version};
}

// Waits are numbered from 1, so the unused places are those with number 0.
bool DeadlockDetector::on_chain(Rank sender, std::uint32_t number, std::uint64_t version,
                                Bytes waits) {
  const auto* all = take<std::array<Wait, longest_chain>>(waits);
  if (all == nullptr) return false;
  if (sender != partner_ || number != own_.number) return true;
  heard_.assign(all->begin(), std::ranges::find(*all, transport::Le32(0), &Wait::number));
  heard_version_ = version;
  has_asked_ = false;
  return true;
}

}  // namespace oriel::collective
