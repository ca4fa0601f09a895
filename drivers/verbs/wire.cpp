#include "drivers/verbs/wire.hpp"

#include <sodium.h>

#include <fmt/core.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <vector>

#include "drivers/driver.hpp"
#include "drivers/verbs/verbs_link.hpp"

namespace oriel::drivers::verbs {
namespace {

using namespace std::chrono_literals;

class VerbsDevice final : public rdma::Device {
 public:
  VerbsDevice(const Options& options, pools::FragmentPool& pool, const OpenParams& owner)
      : Device(options.cache_capacity),
        context_{{options, pool, owner}, owner.authenticator, owner.rank, owner.connect_timeout},
        addresses_(owner.job_size),
        links_(owner.job_size) {
    by_frames_number_.reserve(links_.size());  // links are also made in `poll_completions`
    set_caps(context_.adapter.caps());
  }

  [[nodiscard]] std::string address() const override {
    std::array<char, 2 * sizeof(Address) + 1> text{};
    return sodium_bin2hex(text.data(), text.size(),
                          reinterpret_cast<const unsigned char*>(&context_.adapter.address()),
                          sizeof(Address));
  }

  void set_peer_addresses(std::span<const std::string> addresses) override {
    for (std::size_t rank = 0; rank < addresses.size(); ++rank) {
      const std::string& text = addresses[rank];
      if (!text.empty() &&
          (text.size() != 2 * sizeof(Address) ||
           sodium_hex2bin(reinterpret_cast<unsigned char*>(&addresses_[rank]), sizeof(Address),
                          text.data(), text.size(), nullptr, nullptr, nullptr) != 0)) {
        throw Error(Errc::bad_option,
                    fmt::format("rank {} gave the verbs address '{}'; run one release of Oriel on "
                                "all ranks",
                                rank, text));
      }
    }
  }

  VerbsLink& link_to(Rank peer) override {
    std::unique_ptr<VerbsLink>& link = links_[peer];
    if (!link) {
      link = std::make_unique<VerbsLink>(*this, context_, peer, addresses_[peer]);
      by_frames_number_.emplace(link->frames_number(), link.get());
    }
    return *link;
  }

  [[nodiscard]] VerbsLink* find_link(Rank peer) const noexcept override {
    return links_[peer].get();
  }

  void poll_completions() noexcept override {
    while (!context_.post_failed.empty()) context_.post_failed.front().fail(Errc::link_failed);
    std::array<ibv_wc, burst_size> room;
    const auto completions = context_.adapter.poll(room);
    if (!completions) return fail_all();
    may_have_more_ = completions->size() == room.size();
    for (const ibv_wc& completion : *completions) {
      if (purpose_of(completion) >= Purpose::frames) {
        links_[VerbsLink::peer_of(completion)]->on_completion(completion);
        continue;
      }
      pools::FragmentPtr frame = context_.adapter.reclaim(completion);
      if (purpose_of(completion) == Purpose::receive) on_receive(completion, std::move(frame));
    }
  }

  void on_tick(Time now) noexcept override {
    for (auto next = context_.handshake.begin(); next != context_.handshake.end();) {
      next++->on_tick(now);
    }
    if (now < next_events_) return;
    next_events_ = now + 100ms;
    read_events();
  }

  void arm() noexcept override { is_armed_ = context_.adapter.request_event(); }
  [[nodiscard]] int descriptor() const noexcept override {
    return is_armed_ ? context_.adapter.descriptor() : -1;
  }
  [[nodiscard]] bool needs_polling() const noexcept override {
    return !is_armed_ || may_have_more_ || context_.adapter.lacks_receives() ||
           !context_.handshake.empty() || !context_.post_failed.empty();
  }

  // Other events are ignored: the origin recovers from an access error, and a port that is down may
  // come back in time. An event must be acknowledged before its queue pair can be destroyed.
  void read_events() noexcept override {
    ibv_async_event event{};
    while (ibv_get_async_event(context_.adapter.port().context.get(), &event) == 0) {
      const ibv_event_type type = event.event_type;
      void* owner = type == IBV_EVENT_QP_FATAL ? event.element.qp->qp_context : nullptr;
      ibv_ack_async_event(&event);
      if (owner != nullptr) {
        static_cast<VerbsLink*>(owner)->fail(Errc::link_failed);
      } else if (type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_CQ_ERR ||
                 type == IBV_EVENT_SRQ_ERR || type == IBV_EVENT_DEVICE_FATAL) {
        fail_all();
      }
    }
  }

 private:
  rdma::Pin pin_now(Bytes memory, rdma::Rights rights) override {
    return context_.adapter.pin(memory, rights);
  }

  void on_receive(const ibv_wc& completion, pools::FragmentPtr frame) {
    const bool is_sound = completion.status == IBV_WC_SUCCESS;
    if (is_sound) frame->resize(completion.byte_len);
    if (context_.adapter.is_handshake(completion)) {
      if (is_sound) on_handshake(frame->bytes());
      return;
    }
    const auto found = by_frames_number_.find(completion.qp_num);
    if (found == by_frames_number_.end()) return;
    VerbsLink& link = *found->second;
    if (is_sound) {
      link.arrivals.push_back(std::move(frame));
      link.mark_ready();
    } else {
      link.fail(Errc::link_failed);
    }
  }

  // A UD receive begins with room for the global routing header.
  void on_handshake(Bytes datagram) {
    if (datagram.size() != sizeof(ibv_grh) + sizeof(QpHandshake)) return;
    datagram = datagram.subspan(sizeof(ibv_grh));
    const QpHandshake& handshake = *take<QpHandshake>(datagram);
    if (handshake.version == qp_handshake_version && handshake.from < links_.size() &&
        context_.authenticator.verify(
            QpTranscript(handshake, addresses_[handshake.from], context_.adapter.address()).bytes(),
            handshake.proof)) {
      link_to(static_cast<Rank>(handshake.from)).on_handshake(handshake);
    }
  }

  void fail_all() noexcept {
    for (const std::unique_ptr<VerbsLink>& link : links_) {
      if (link) link->fail(Errc::link_failed);
    }
  }

  LinkContext context_;
  std::vector<Address> addresses_;
  std::vector<std::unique_ptr<VerbsLink>> links_;
  boost::unordered_flat_map<std::uint32_t, VerbsLink*> by_frames_number_;
  Time next_events_;
  bool is_armed_ = false;
  bool may_have_more_ = false;  // completions that came before the arming raise no event
};

}  // namespace

std::unique_ptr<rdma::Device> open(const Options& options, pools::FragmentPool& pool,
                                   const OpenParams& owner) {
  return std::make_unique<VerbsDevice>(options, pool, owner);
}

}  // namespace oriel::drivers::verbs
