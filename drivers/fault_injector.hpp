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
  /// `stream` sets apart the ranks that share a seed.
  FaultInjector(Driver& wire, pools::FragmentPool& pool, const Faults& faults, unsigned stream);

  [[nodiscard]] Capabilities capabilities() const noexcept override { return wire_.capabilities(); }
  [[nodiscard]] Passage passage(Route route) const noexcept override {
    return wire_.passage(route);
  }
  std::size_t receive(std::span<pools::FragmentPtr> frames) noexcept override;
  void transmit(std::span<pools::FragmentPtr> frames) noexcept override;
  bool lost(Route route) noexcept override { return wire_.lost(route); }
  std::optional<Bounce> take_bounce(Route route) noexcept override {
    return wire_.take_bounce(route);
  }
  void hail_host(Route route) noexcept override { wire_.hail_host(route); }
  bool take_hosts_answer(Route route) noexcept override { return wire_.take_hosts_answer(route); }
  bool link_failed(Time now) noexcept override { return wire_.link_failed(now); }
  void greet_callers(Time now) override { wire_.greet_callers(now); }
  std::optional<Route> route_back(const pools::Fragment& frame) override {
    return wire_.route_back(frame);
  }
  void forget(Route route) noexcept override { wire_.forget(route); }
  void turn_away(const pools::Fragment& frame, pools::FragmentPtr answer) override {
    wire_.turn_away(frame, std::move(answer));
  }

 private:
  bool happens(double chance) noexcept { return std::bernoulli_distribution(chance)(random_); }
  pools::FragmentPtr copy_of(const pools::Fragment& frame) noexcept;
  void mistreat(pools::FragmentPtr frame) noexcept;
  void pass_on(pools::FragmentPtr frame) noexcept;
  void age_delayed() noexcept;

  Driver& wire_;
  pools::FragmentPool& pool_;
  Faults faults_;
  std::mt19937_64 random_;
  pools::FragmentQueue delayed_;
  unsigned delay_left_ = 0;  // frames or polls, until the delayed frames go
};

}  // namespace oriel::drivers
