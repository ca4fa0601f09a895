// Making a window and changing its options: the ranks agree, and choose the path to each part.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "drivers/neighbours.hpp"
#include "drivers/rdma/device.hpp"
#include "rma/setup/local_window.hpp"
#include "rma/setup/name_service.hpp"

namespace oriel::rma {

/// A `bad_option` for the first option that is out of range. Every field must be set.
std::optional<Error> check_ranges(const WindowOptions& options);

/// One blocking call's use of the node that runs the engine.
class SetupContext {
 public:
  /// Repeats `step` with the engine until it stops giving `would_block`, or the deadline passes.
  virtual Errc run(const std::function<Errc()>& step) = 0;
  /// An allgather in the window's group, or with no bytes, a barrier. Throws if it fails.
  virtual void exchange(Bytes mine, MutableBytes all) = 0;
  /// Pages that the dataplane maps too. Throws `out_of_memory`, and says that `what` failed.
  virtual std::shared_ptr<pools::Mapping> allocate_shared(std::size_t bytes,
                                                          std::string_view what) = 0;
  /// An exception that says `what` failed, and explains `cause`.
  [[nodiscard]] virtual Error error(Errc cause, std::string_view what) const = 0;

  const char* call = "";  ///< For errors to name.
  Rank rank = 0;          ///< In the window's group.
  drivers::rdma::Device* device = nullptr;
  drivers::Neighbours* neighbours = nullptr;
  bool offloads = false;  ///< Whether a dataplane is to serve this host's allocated parts.
  bool has_async_progress = false;

 protected:
  ~SetupContext() = default;
};

/// Runs in the program's thread, and throws `Error`. A rank whose own share of a collective call
/// fails still takes part, and votes with its error, so that all ranks throw alike.
///
/// Each call takes options in which every field is set.
class WindowSetup {
 public:
  WindowSetup(LocalWindow& window, SetupContext& context) noexcept
      : window_(window), context_(context) {}

  /// Collective. After a failure the caller must withdraw the window.
  void create(const detail::WindowPlan& plan, const WindowOptions& options);
  /// Collective. No epoch may be open.
  void change_options(const WindowOptions& before, const WindowOptions& after);

  /// A named window's options must have passed `check_ranges`.
  void serve(std::string_view name, std::size_t count, oriel::Rights rights,
             const WindowOptions& options);
  /// For a client that has looked the name up.
  void open(const NameReply& reply, WindowOptions options);

 private:
  struct Vote;
  struct Announcement;
  /// A member of the group that shares memory with this rank, or this rank itself.
  struct LocalRank {
    Rank rank;
    drivers::Slot slot;
  };

  template <class Act>
  void with_engine(Act act) {
    context_.run([&act] {
      act();
      return success;
    });
  }
  [[nodiscard]] const match::Members& members() const { return window_.sync->group().members(); }
  template <class Record>
  std::vector<Record> allgather(const Record& mine);

  // Agreement, in window_setup.cpp.
  [[nodiscard]] Vote vote_for(const WindowOptions& options) const;
  void count_votes(std::span<const Vote> votes) const;
  void announce(const WindowOptions& options);
  void add_servers_part(std::uint64_t key, std::uint64_t bytes);

  // Memory, in window_memory.cpp.
  void find_memory(const detail::WindowPlan& plan);
  void allocate(std::size_t count);
  void register_part();
  [[nodiscard]] std::vector<LocalRank> local_ranks() const;
  Errc map_parts(std::span<const LocalRank> locals);
  Errc share_segment(std::span<const LocalRank> locals, std::size_t size,
                     base::Descriptor& segment);

  LocalWindow& window_;
  SetupContext& context_;
  std::optional<Error> own_error_;  // thrown once the others have heard of it
};

}  // namespace oriel::rma
