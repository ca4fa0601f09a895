// Makes a wire lose, repeat, reorder and damage the frames that it sends.
#pragma once

#include <cstdint>
#include <random>
#include <string_view>

#include "drivers/driver.hpp"
#include "pools/fragment_pool.hpp"

namespace oriel::drivers {

/// The chance of each fault, for each frame.
struct Faults {
  double drop = 0;
  double duplicate = 0;
  double reorder = 0;
  double corrupt = 0;
  std::uint64_t seed = 1;

  /// Reads `drop=0.01,duplicate=0.01,reorder=0.01,corrupt=0.01,seed=1`. Throws `bad_option`.
  static Faults parse(std::string_view text);

  [[nodiscard]] bool any() const noexcept { return drop + duplicate + reorder + corrupt > 0; }
};

class FaultInjector final : public Driver {
 public:
  /// `stream` gives each rank that shares a seed its own random sequence.
  FaultInjector(Driver& wire, pools::FragmentPool& pool, const Faults& faults, unsigned stream);

  [[nodiscard]] Capabilities capabilities() const noexcept override { return wire_.capabilities(); }
  [[nodiscard]] PathInfo path_info(Route route) const noexcept override {
    return wire_.path_info(route);
  }
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override;
  void transmit(std::span<pools::FragmentPtr> frames) noexcept override;
  void allow_gso(Route route) noexcept override { wire_.allow_gso(route); }
  void capture_plaintext(Bytes frame, Direction direction) noexcept override {
    wire_.capture_plaintext(frame, direction);
  }
  void arm() noexcept override { wire_.arm(); }
  [[nodiscard]] int descriptor() const noexcept override { return wire_.descriptor(); }
  [[nodiscard]] int second_descriptor() const noexcept override {
    return wire_.second_descriptor();
  }
  [[nodiscard]] bool needs_polling() const noexcept override {
    return !delayed_.empty() || wire_.needs_polling();
  }
  bool lost(Route route) noexcept override { return wire_.lost(route); }
  std::optional<PortUnreachable> take_port_unreachable(Route route) noexcept override {
    return wire_.take_port_unreachable(route);
  }
  void probe_host(Route route) noexcept override { wire_.probe_host(route); }
  bool take_probe_reply(Route route) noexcept override { return wire_.take_probe_reply(route); }
  bool link_failed(Time now) noexcept override { return wire_.link_failed(now); }
  void on_peer_proven(const pools::Fragment& frame) noexcept override {
    wire_.on_peer_proven(frame);
  }
  void accept_clients(Time now) override { wire_.accept_clients(now); }
  [[nodiscard]] Sender sender_of(const pools::Fragment& frame) const noexcept override {
    return wire_.sender_of(frame);
  }
  std::optional<Route> add_reverse_route(const pools::Fragment& frame) override {
    return wire_.add_reverse_route(frame);
  }
  void remove_route(Route route) noexcept override { wire_.remove_route(route); }
  void reject(const pools::Fragment& frame, pools::FragmentPtr answer) override {
    wire_.reject(frame, std::move(answer));
  }

 private:
  bool happens(double chance) noexcept { return std::bernoulli_distribution(chance)(random_); }
  pools::FragmentPtr copy_of(const pools::Fragment& frame) noexcept;
  void inject_faults(pools::FragmentPtr frame) noexcept;
  void pass_on(pools::FragmentPtr frame) noexcept;
  void age_delayed() noexcept;

  Driver& wire_;
  pools::FragmentPool& pool_;
  Faults faults_;
  std::mt19937_64 random_;
  pools::FragmentQueue delayed_;
  unsigned delay_left_ = 0;  // frames or polls until the delayed frames are sent
};

}  // namespace oriel::drivers
