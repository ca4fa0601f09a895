// What the library does when the heap is full.
//
// Every `new` in the library comes here if it fails (see heap_hooks.cpp). Usually it then throws
// `out_of_memory`. But an engine cannot stop halfway through a change, and a destructor cannot
// throw. Their allocations come from a fixed reserve instead, so the change completes. The engine
// is told, and fails its connections before it needs much more. Only a large allocation still
// throws there, so a container that can grow large must grow before the state around it changes.
//
// Only the library can free a block of the reserve. Code that hands its memory to the standard
// library's own binary, as paths and streams do, therefore runs in `call_system`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "base/list.hpp"

namespace oriel::base {

/// Lets an engine's holder use the reserve, for as long as it lasts.
class ReserveUser {
 public:
  /// `claims` runs in any thread whose allocation has failed, and must not allocate. If that thread
  /// holds the engine, it tells the engine and returns true.
  explicit ReserveUser(std::function<bool()> claims) noexcept;
  ReserveUser(const ReserveUser&) = delete;
  ReserveUser& operator=(const ReserveUser&) = delete;
  ~ReserveUser();

  const std::function<bool()> claim;
  ListHook hook;
};

enum class UseReserve : std::uint8_t {
  in_engine,  ///< The default.
  always,     ///< For code outside an engine that cannot throw.
  never,      ///< For code that can throw safely. No engine hears of its failure.
};

/// Sets the calling thread's rule until the end of the scope.
class ReserveScope {
 public:
  explicit ReserveScope(UseReserve rule) noexcept;
  ReserveScope(const ReserveScope&) = delete;
  ReserveScope& operator=(const ReserveScope&) = delete;
  ~ReserveScope();

 private:
  UseReserve outer_;
};

/// Throws `out_of_memory`, and needs no heap for that.
[[noreturn]] void throw_heap_full();

/// For an allocation that the heap has refused. Gives a block of the reserve, or throws.
void* allocate_from_reserve(std::size_t size, std::size_t alignment);
/// Takes the block back and returns true, if it is from the reserve.
bool return_to_reserve(void* block) noexcept;

}  // namespace oriel::base
