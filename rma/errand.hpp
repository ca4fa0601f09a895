// An operation on the software path that outlasts the call that started it, and has to be followed.
#pragma once

#include <cstdint>
#include <memory>

#include "match/store.hpp"
#include "pools/object_pool.hpp"
#include "rma/records.hpp"
#include "rma/spot.hpp"
#include "transport/stream.hpp"

namespace oriel::rma {

/// It is queued for its size or its shape, or it is a flush or unlock that must follow such a one,
/// or somebody waits for its result. As a request it is done once it needs the caller's buffers no
/// more, which may be before it is over.
struct Errand : match::Foreign {
  class Access* access = nullptr;  ///< Null once it is over.
  bool is_held = false;            ///< By someone who will release it or give it up.

  Heading heading;
  std::shared_ptr<const pools::Shape> target_shape;  ///< Until it has been described.
  std::size_t described = 0;
  transport::Stream operands;
  std::size_t copied = 0;  ///< The size of the operands, if the stream has its own copy.
  bool borrows = false;
  bool holds_up_atomics = false;

  Spot result;  ///< Where the next answer goes. It has no base if answers are dropped.
  std::shared_ptr<const pools::Shape> result_shape;
  std::uint64_t asked = 0;
  std::uint64_t still_to_get = 0;
  std::uint64_t awaited = 0;  ///< Asked for, and not yet answered.
  bool may_pull = false;
  bool was_refused = false;

  pools::ListHook running_hook;
  pools::ListHook queued_hook;
};

/// An endpoint's errands. Each goes back to the pool once it is over and nobody holds it.
class Errands final : match::Foreign::Owner {
 public:
  explicit Errands(match::Store& store) noexcept : store_(store) {}

  Errand& begin(Access& access, Rank target, bool is_held);
  /// Tells its holder, unless that has been done.
  void complete(Errand& errand, Errc outcome) noexcept {
    if (errand.is_held && !errand.done) store_.finish(errand, outcome);
  }
  void end(Errand& errand) noexcept;

  [[nodiscard]] std::size_t in_use() const noexcept { return pool_.in_use(); }

 private:
  void give_up(match::Foreign& request) noexcept override;
  void release(match::Foreign& request) noexcept override;

  match::Store& store_;
  pools::ObjectPool<Errand> pool_;
};

}  // namespace oriel::rma
