// What the C API does in the caller's own code: it copies to and from mapped parts, as
// detail/mapped.hpp does for C++, and packs arguments. Not for programs to use.
#ifndef ORIEL_DETAIL_C_INLINE_H
#define ORIEL_DETAIL_C_INLINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(readability-identifier-naming, modernize-use-nullptr): this is C

#define ORIEL_INLINE static inline __attribute__((always_inline))
#define ORIEL_LIKELY(condition) __builtin_expect(condition, 1)

/// C's view of a `MappedTarget` and of a `MappedEpoch`, whose comments apply.
struct __attribute__((may_alias)) oriel_detail_target {
  size_t bytes;
  char* base;
  uint32_t unit;
  bool needs_polling;
  const void* atomics;
};
struct __attribute__((may_alias)) oriel_detail_epoch {
  uint32_t serial;
  uint32_t slow_targets;
  size_t ranks;
  const struct oriel_detail_target* targets;
};

/// An open epoch, or null. `serial` is stored first, and tells it from the state's later uses.
struct oriel_detail_name {
  struct oriel_detail_epoch* state;
  uint32_t serial;
};

/// What an `oriel_window` begins with. At most one of the two kinds of epoch is open.
struct __attribute__((may_alias)) oriel_detail_window {
  size_t ranks;
  const bool* has_node;
  struct oriel_detail_name window_wide;  ///< Of `lock_all`, `start` or a fence.
  struct oriel_detail_name* locks;       ///< By rank.
  bool is_used;                          ///< Whether it has had an operation since the last fence.
};

#pragma GCC visibility push(default)
/// Adds a small put to the frame being built, if that needs no more than a copy.
bool oriel_detail_append_put(struct oriel_detail_epoch* state, uint32_t serial, int rank,
                             size_t index, const void* values, size_t size);
/// `oriel_get_async` with no layout and no request, for a get that inline code could not do.
int oriel_detail_start_get(void* handle, int rank, size_t index, void* values, size_t size,
                           int64_t timeout);
#pragma GCC visibility pop

ORIEL_INLINE struct oriel_detail_name oriel_detail_load_name(const struct oriel_detail_name* slot) {
  struct oriel_detail_name name;
  name.state = __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE);  // pairs with `Epochs::publish`
  name.serial = __atomic_load_n(&slot->serial, __ATOMIC_RELAXED);
  return name;
}

/// The epoch that covers `rank`. It is null if any check fails, and the library then says why.
ORIEL_INLINE struct oriel_detail_name oriel_detail_find(const struct oriel_detail_window* window,
                                                        int rank) {
  struct oriel_detail_name name = {NULL, 0};
  if (ORIEL_LIKELY(window != NULL && (size_t)rank < window->ranks && *window->has_node)) {
    name = oriel_detail_load_name(&window->window_wide);
    if (name.state == NULL) name = oriel_detail_load_name(&window->locks[rank]);
  }
  return name;
}

/// Read after a target's fields, it shows that they belong to the named epoch.
ORIEL_INLINE bool oriel_detail_is_current(struct oriel_detail_name name) {
  return __atomic_load_n(&name.state->serial, __ATOMIC_RELAXED) == name.serial;
}

/// Follows each accepted operation, since a fence's epoch that has had none may give way to another
/// kind. It stores only once, so that threads do not take the cache line from each other.
ORIEL_INLINE void oriel_detail_note_operation(struct oriel_detail_window* window) {
  if (ORIEL_LIKELY(__atomic_load_n(&window->is_used, __ATOMIC_RELAXED))) return;
  __atomic_store_n(&window->is_used, true, __ATOMIC_RELAXED);
}

/// Finds the `size` bytes at `index`, unless the library must see to the access.
ORIEL_INLINE bool oriel_detail_locate(struct oriel_detail_name name, int rank, size_t index,
                                      size_t size, char** place) {
  const struct oriel_detail_target* target = &name.state->targets[rank];
  const size_t bytes = __atomic_load_n(&target->bytes, __ATOMIC_ACQUIRE);
  char* base = __atomic_load_n(&target->base, __ATOMIC_ACQUIRE);
  const size_t unit = __atomic_load_n(&target->unit, __ATOMIC_ACQUIRE);
  size_t offset = 0;
  if (__builtin_expect(__builtin_mul_overflow(index, unit, &offset), 0)) return false;
  if (!ORIEL_LIKELY(oriel_detail_is_current(name))) return false;
  if (!ORIEL_LIKELY(offset < bytes && size <= bytes - offset)) return false;
  *place = base + offset;
  return true;
}

/// One word needs no call, even where its size is not known until run time. The compiler would warn
/// of that case for a buffer that it knows to be shorter.
ORIEL_INLINE void oriel_detail_copy(void* to, const void* from, size_t size) {
  const size_t word = sizeof(uint64_t);
  if (size == word && __builtin_object_size(to, 0) >= word &&
      __builtin_object_size(from, 0) >= word) {
    __builtin_memmove(to, from, word);
  } else {
    __builtin_memmove(to, from, size);
  }
}

/// A full memory fence. On x86-64 the compilers' own is either the slow `mfence`, or locks the top
/// of the stack, and so stalls the next load of whatever the caller keeps there.
ORIEL_INLINE void oriel_detail_fence(void) {
#ifdef __x86_64__
  uint32_t unused;
  __asm__ __volatile__("lock; not{l} %0" : "=m"(unused) : : "memory");
#else
  __sync_synchronize();
#endif
}

// These three return whether they have done the whole call. If not, they have done nothing.

ORIEL_INLINE bool oriel_detail_put(void* handle, int rank, size_t index, const void* values,
                                   size_t size) {
  struct oriel_detail_window* window = (struct oriel_detail_window*)handle;
  const struct oriel_detail_name name = oriel_detail_find(window, rank);
  char* place = NULL;
  if (!ORIEL_LIKELY(name.state != NULL && values != NULL && size != 0)) return false;
  if (ORIEL_LIKELY(oriel_detail_locate(name, rank, index, size, &place))) {
    oriel_detail_copy(place, values, size);
  } else if (!oriel_detail_append_put(name.state, name.serial, rank, index, values, size)) {
    return false;
  }
  oriel_detail_note_operation(window);
  return true;
}

ORIEL_INLINE bool oriel_detail_get(void* handle, int rank, size_t index, void* values,
                                   size_t size) {
  struct oriel_detail_window* window = (struct oriel_detail_window*)handle;
  const struct oriel_detail_name name = oriel_detail_find(window, rank);
  char* place = NULL;
  if (!ORIEL_LIKELY(name.state != NULL && values != NULL && size != 0 &&
                    oriel_detail_locate(name, rank, index, size, &place))) {
    return false;
  }
  oriel_detail_copy(values, place, size);
  oriel_detail_note_operation(window);
  return true;
}

ORIEL_INLINE bool oriel_detail_flush(const void* handle, int rank, bool is_remote) {
  const struct oriel_detail_name name =
      oriel_detail_find((const struct oriel_detail_window*)handle, rank);
  if (!ORIEL_LIKELY(name.state != NULL)) return false;
  const struct oriel_detail_target* target = &name.state->targets[rank];
  if (!ORIEL_LIKELY(__atomic_load_n(&target->bytes, __ATOMIC_ACQUIRE) != 0 &&
                    !__atomic_load_n(&target->needs_polling, __ATOMIC_ACQUIRE) &&
                    oriel_detail_is_current(name))) {
    return false;
  }
  if (is_remote) oriel_detail_fence();
  return true;
}

/// Writes a struct's first two words in one store. Compilers copy an argument with loads of that
/// width, and such a load stalls for some nanoseconds behind two narrower stores.
ORIEL_INLINE void oriel_detail_store_pair(void* to, size_t first, size_t second) {
  const size_t pair __attribute__((vector_size(2 * sizeof(size_t)))) = {first, second};
  __builtin_memcpy(to, &pair, sizeof pair);
}

/// The `int` that a struct begins with. Compilers see through a pair's store only to a whole word.
ORIEL_INLINE int oriel_detail_first_int(const void* from) {
  size_t word;
  int first;
  __builtin_memcpy(&word, from, sizeof word);
  __builtin_memcpy(&first, &word, sizeof first);
  return first;
}

// NOLINTEND(readability-identifier-naming, modernize-use-nullptr)
#ifdef __cplusplus
}
#endif
#endif
