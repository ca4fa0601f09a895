#include "base/heap.hpp"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <oriel/error.hpp>
#include <utility>

#include "base/call_system.hpp"
#include "base/reserve.hpp"

namespace oriel::base {
namespace {

thread_local UseReserve reserve_rule = UseReserve::in_engine;

// None of these is ever destroyed, since a node may be a static object.
constinit std::mutex reserve_mutex;
constinit Reserve heap_reserve;  // its pages take no memory until they are used
auto& reserve_users = *new List<ReserveUser, &ReserveUser::hook>;
// Copying an `Error` shares its text, so throwing this one allocates nothing.
const Error& heap_full =
    *new Error(Errc::out_of_memory,
               "the heap is full; free some memory, or raise the limits on it (ulimit -v and -d)");

// A thread may hold two engines, such as a rank's and that of its link to the event logger.
bool tell_held_engines() {
  return std::ranges::count_if(reserve_users, [](ReserveUser& user) { return user.claim(); }) != 0;
}

}  // namespace

ReserveUser::ReserveUser(std::function<bool()> claims) noexcept : claim(std::move(claims)) {
  const std::lock_guard lock(reserve_mutex);
  reserve_users.push_back(*this);
}

ReserveUser::~ReserveUser() {
  const std::lock_guard lock(reserve_mutex);
  hook.unlink();
}

ReserveScope::ReserveScope(UseReserve rule) noexcept : outer_(std::exchange(reserve_rule, rule)) {}

ReserveScope::~ReserveScope() { reserve_rule = outer_; }

void throw_heap_full() { throw Error(heap_full); }

void rethrow_as_error() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    throw_heap_full();
  } catch (const std::length_error&) {
    throw_heap_full();
  } catch (const std::filesystem::filesystem_error& error) {
    const std::error_code cause = error.code();
    const bool is_limit = cause == std::errc::not_enough_memory ||
                          cause == std::errc::too_many_files_open ||
                          cause == std::errc::too_many_files_open_in_system;
    throw Error(is_limit ? Errc::out_of_memory : Errc::bad_option, error.what());
  }
}

void* allocate_from_reserve(std::size_t size, std::size_t alignment) {
  if (reserve_rule != UseReserve::never) {
    const std::lock_guard lock(reserve_mutex);
    if (tell_held_engines() || reserve_rule == UseReserve::always) {
      if (void* block = heap_reserve.take(std::max(size, alignment))) return block;
    }
  }
  throw_heap_full();
}

bool return_to_reserve(void* block) noexcept {
  if (!heap_reserve.holds(block)) [[likely]]
    return false;
  const std::lock_guard lock(reserve_mutex);
  heap_reserve.give_back(block);
  return true;
}

}  // namespace oriel::base
