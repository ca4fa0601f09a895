// Windows and their epochs.
#include "api/c/windows.hpp"

#include <optional>

#include "api/c/options.hpp"

using namespace oriel::c;
namespace detail = oriel::detail;
using detail::Flavour;
using oriel::Promise;

void oriel::c::refuse_freed_node() {
  throw Error(Errc::window_freed, "the window has outlived its node; free windows first");
}

namespace {

/// Calls `collective` with the options in `list`. A rank that cannot read its list still takes
/// part, with a value that is out of range, so that the others fail too and do not wait for it.
template <class Collective>
auto with_options(const char* const* list, Collective collective) {
  oriel::WindowOptions options;
  std::optional<oriel::Error> unreadable;
  try {
    options = window_options(list);
  } catch (const oriel::Error& failure) {
    unreadable = failure;
    options = {.receive_buffers = 0};
  }
  try {
    return collective(options);
  } catch (const oriel::Error& failure) {
    if (unreadable && failure.code() == oriel::Errc::bad_option) throw oriel::Error(*unreadable);
    throw;
  }
}

int make(oriel_group* group, const detail::WindowPlan& plan, const char* const* options,
         oriel_window** window, int64_t timeout) {
  return make_handle(window, [&] {
    const detail::MadeWindow made = with_options(options, [&](const oriel::WindowOptions& chosen) {
      return detail::make_window(group_of(group), plan, chosen, after(timeout));
    });
    return new oriel_window(made, group->node, group->group.size());
  });
}

detail::WindowState* state_of(oriel_window* window) { return window_of(window).state; }
Epochs& epochs_of(oriel_window* window) { return window_of(window).epochs; }

[[gnu::noinline]] int flush_general(oriel_window* window, int rank, detail::Reach reach,
                                    int64_t timeout) {
  return guarded([&] {
    if (rank == ORIEL_EVERY_RANK) return epochs_of(window).flush_all(reach, after(timeout));
    detail::flush(epoch_covering(window, rank), reach, after(timeout));
  });
}

[[gnu::always_inline]] inline int flush(oriel_window* window, int rank, detail::Reach reach,
                                        int64_t timeout) {
  if (oriel_detail_flush(window, rank, reach == detail::Reach::remote)) return ORIEL_OK;
  return flush_general(window, rank, reach, timeout);
}

// Closes the fence epoch, if one is open, and then runs `collective`. If that fence fails here, the
// other ranks still enter the collective, so this one does too. Only `epoch_open` stops it, since
// then no fence has begun.
template <class Collective>
void after_last_fence(oriel_window& window, oriel::Deadline deadline, Collective collective) {
  try {
    window.epochs.close(deadline);
  } catch (const oriel::Error& failure) {
    if (failure.code() == oriel::Errc::epoch_open) throw;
    guarded(collective);
    throw;
  }
  collective();
}

}  // namespace

int oriel_window_allocate(oriel_group* group, size_t size, const char* const* options,
                          oriel_window** window, int64_t timeout) {
  return make(group, {Flavour::allocated, 1, size}, options, window, timeout);
}

int oriel_window_allocate_shared(oriel_group* group, size_t size, const char* const* options,
                                 oriel_window** window, int64_t timeout) {
  return make(group, {Flavour::shared, 1, size}, options, window, timeout);
}

int oriel_window_create(oriel_group* group, void* base, size_t size, const char* const* options,
                        oriel_window** window, int64_t timeout) {
  return make(group, {Flavour::created, 1, size, base}, options, window, timeout);
}

int oriel_window_create_dynamic(oriel_group* group, const char* const* options,
                                oriel_window** window, int64_t timeout) {
  return make(group, {Flavour::dynamic}, options, window, timeout);
}

int oriel_window_serve(oriel_node* server, const char* name, size_t size, int rights,
                       const char* const* options, oriel_window** window) {
  return make_handle(window, [&] {
    const detail::MadeWindow made = detail::serve_window(
        required(server, "the node").node, &required(name, "the name"), {Flavour::named, 1, size},
        constant_of(rights, oriel::Rights::read_only, "kind of rights"), window_options(options));
    return new oriel_window(made, *server, 1);
  });
}

int oriel_window_open(oriel_node* client, const char* name, const char* const* options,
                      oriel_window** window, int64_t timeout) {
  return make_handle(window, [&] {
    const detail::MadeWindow made =
        detail::open_window(required(client, "the node").node, &required(name, "the name"), 1,
                            window_options(options), after(timeout));
    return new oriel_window(made, *client, 1);
  });
}

int oriel_window_free(oriel_window** window, int64_t timeout) {
  if (window == nullptr || *window == nullptr) return ORIEL_OK;
  oriel_window& handle = **window;
  if (!*handle.has_node) detail::drop_window(std::exchange(handle.state, nullptr));
  const oriel::Deadline deadline = after(timeout);
  const int outcome = guarded([&] {
    after_last_fence(window_of(&handle), deadline,
                     [&] { detail::free_window(handle.state, deadline); });
  });
  if (handle.state == nullptr) delete std::exchange(*window, nullptr);
  return outcome;
}

void* oriel_window_local(const oriel_window* window) {
  return window != nullptr ? window->base : nullptr;
}

int oriel_window_shared(oriel_window* window, int rank, void** base) {
  return guarded([&] {
    required(base, "the place for the base") = detail::shared_base(state_of(window), rank);
  });
}

int oriel_window_size(oriel_window* window, int rank, size_t* size) {
  return guarded([&] {
    required(size, "the place for the size") = detail::window_size(state_of(window), rank);
  });
}

int oriel_window_path(oriel_window* window, int rank, int* path) {
  return guarded([&] {
    required(path, "the place for the path") =
        static_cast<int>(detail::window_path(state_of(window), rank));
  });
}

int oriel_window_displacement_unit(oriel_window* window, int rank, size_t* unit) {
  return guarded([&] {
    required(unit, "the place for the unit") = detail::displacement_unit(state_of(window), rank);
  });
}

int oriel_window_option(oriel_window* window, const char* name, size_t* value) {
  return guarded([&] {
    required(value, "the place for the value") =
        value_of(detail::window_options(state_of(window)), &required(name, "the option's name"));
  });
}

int oriel_window_set_options(oriel_window* window, const char* const* options, int64_t timeout) {
  return guarded([&] {
    const oriel::Deadline deadline = after(timeout);
    after_last_fence(window_of(window), deadline, [&] {
      with_options(options, [&](const oriel::WindowOptions& changes) {
        detail::set_window_options(window->state, changes, deadline);
      });
    });
  });
}

int oriel_window_attach(oriel_window* window, size_t index, void* base, size_t size) {
  return guarded([&] { detail::attach(state_of(window), index, bytes_of(base, size)); });
}

int oriel_window_detach(oriel_window* window, size_t index) {
  return guarded([&] { detail::detach(state_of(window), index); });
}

int oriel_window_sync(oriel_window* window) {
  return guarded([&] { detail::sync_window(state_of(window)); });
}

int oriel_lock(oriel_window* window, int rank, int mode, unsigned promises, int64_t timeout) {
  return guarded([&] {
    epochs_of(window).lock(rank, constant_of(mode, oriel::Lock::repair, "lock mode"),
                           static_cast<Promise>(promises), after(timeout));
  });
}

int oriel_unlock(oriel_window* window, int rank, int64_t timeout) {
  return guarded([&] { epochs_of(window).unlock(rank, after(timeout)); });
}

int oriel_lock_all(oriel_window* window, int acquire, unsigned promises, int64_t timeout) {
  return guarded([&] {
    epochs_of(window).lock_all(
        constant_of(acquire, oriel::Acquire::in_rank_order, "way to acquire"),
        static_cast<Promise>(promises), after(timeout));
  });
}

int oriel_unlock_all(oriel_window* window, int64_t timeout) {
  return guarded([&] { epochs_of(window).unlock_all(after(timeout)); });
}

int oriel_fence(oriel_window* window, unsigned promises, int64_t timeout) {
  return guarded([&] { epochs_of(window).fence(static_cast<Promise>(promises), after(timeout)); });
}

int oriel_start(oriel_window* window, const int* targets, size_t count, unsigned promises) {
  return guarded([&] {
    epochs_of(window).start(array_of(targets, count, "the targets"),
                            static_cast<Promise>(promises));
  });
}

int oriel_complete(oriel_window* window, int64_t timeout) {
  return guarded([&] { epochs_of(window).complete(after(timeout)); });
}

int oriel_post(oriel_window* window, const int* origins, size_t count, unsigned promises) {
  return guarded([&] {
    epochs_of(window).post(array_of(origins, count, "the origins"), static_cast<Promise>(promises));
  });
}

int oriel_wait_exposure(oriel_window* window, int64_t timeout) {
  return guarded([&] { epochs_of(window).wait_exposure(after(timeout)); });
}

int oriel_test_exposure(oriel_window* window, int64_t timeout) {
  return guarded([&] { return epochs_of(window).test_exposure(after(timeout)); });
}

// The parentheses keep the macros of these names from expanding.

int(oriel_flush)(oriel_window* window, int rank, int64_t timeout) {
  return flush(window, rank, detail::Reach::remote, timeout);
}

int(oriel_flush_local)(oriel_window* window, int rank, int64_t timeout) {
  return flush(window, rank, detail::Reach::local, timeout);
}

int oriel_wait_notification(oriel_window* window, int source, uint64_t tag, oriel_status* status,
                            int64_t timeout) {
  return guarded([&] {
    report(detail::notifications(state_of(window)).receive(source, tag, {}, after(timeout)),
           status);
  });
}

int oriel_notification_request(oriel_window* window, int source, uint64_t tag,
                               oriel_request* request) {
  return guarded([&] {
    oriel::Request& place = new_request(request);
    place = detail::notifications(state_of(window)).receive_async(source, tag, {});
  });
}
