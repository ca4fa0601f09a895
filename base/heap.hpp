// What the library does when the heap is full.
//
// Every `new` in the library comes here if it fails (see heap_hooks.cpp), and usually throws
// `out_of_memory`. But an engine cannot stop halfway through a change, and a destructor cannot
// throw, so their allocations come from a fixed reserve. The engine is told, and fails its
// connections at its next poll, before it needs much more. A request too large for the reserve
// still throws. So a container that can grow large must grow before the state around it changes,
// and where a destructor or a `noexcept` function can reach it, it must be reserved beforehand, be
// linked, or have its growth caught.
//
// Only the library can free a block of the reserve. Code that hands its memory to libstdc++'s own
// binary, as paths and streams do, therefore runs in `call_system`.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "base/list.hpp"

namespace oriel::base {

/// Registers an engine, so that the thread that holds its lock may allocate from the reserve.
class ReserveUser : boost::noncopyable {
 public:
  /// `claims` runs in any thread whose allocation has failed, and must not allocate. If that thread
  /// holds the engine, it tells the engine and returns true.
  explicit ReserveUser(std::function<bool()> claims) noexcept;
  ~ReserveUser();

  const std::function<bool()> claim;
  ListHook hook;
};

enum class UseReserve : std::uint8_t {
  in_engine,  ///< The default: only while the thread holds an engine.
  always,     ///< For code outside an engine that cannot throw.
  never,      ///< For code that can throw safely. No engine is told.
};

/// Sets the calling thread's rule until the end of the scope.
class ReserveScope : boost::noncopyable {
 public:
  explicit ReserveScope(UseReserve rule) noexcept;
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
