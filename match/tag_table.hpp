// A queue for each tag, found in constant time, with no allocation for each entry.
#pragma once

#include <bit>
#include <cstddef>
#include <exception>
#include <oriel/types.hpp>
#include <utility>
#include <vector>

namespace oriel::match {

template <class T>
struct TagHook {
  T* next = nullptr;  // a ring of the entries with this tag
  T* previous = nullptr;
  T* next_tag = nullptr;  // in a ring's first entry: the bucket's next ring
};

/// A bucket chains only the first entry of each tag, so a deep queue of one tag slows no other.
/// `T` has a `status.tag`, which must not change while it is in the table.
template <class T, TagHook<T> T::*Hook>
class TagTable {
 public:
  [[nodiscard]] bool empty() const noexcept { return tags_ == 0; }

  [[nodiscard]] T* front(Tag tag) noexcept { return empty() ? nullptr : link_to(tag); }

  /// The entry behind `entry` with the same tag, or null.
  [[nodiscard]] T* next(T& entry) noexcept {
    return hook(entry).next == link_to(entry.status.tag) ? nullptr : hook(entry).next;
  }

  void push_back(T& entry) { insert(entry); }

  void push_front(T& entry) {
    T*& link = insert(entry);
    hook(entry).next_tag = hook(*link).next_tag;
    link = &entry;
  }

  void erase(T& entry) noexcept { unlink(link_to(entry.status.tag), entry); }

  /// `front` and `erase` in one lookup, if `is_wanted` says so of the entry. Else null.
  template <class IsWanted>
  T* pop_front_if(Tag tag, IsWanted is_wanted) noexcept {
    if (empty()) return nullptr;
    T*& link = link_to(tag);
    T* entry = link;
    if (entry == nullptr || !is_wanted(*entry)) return nullptr;
    unlink(link, *entry);
    return entry;
  }

  /// Empties the table, and then calls `visit` for each entry that it had.
  template <class Visit>
  void drain(Visit visit) {
    tags_ = 0;
    for (T* first : std::exchange(buckets_, {})) {
      while (first != nullptr) {
        T* entry = std::exchange(first, hook(*first).next_tag);
        hook(*hook(*entry).previous).next = nullptr;
        while (entry != nullptr) visit(*std::exchange(entry, hook(*entry).next));
      }
    }
  }

 private:
  static TagHook<T>& hook(T& entry) noexcept { return entry.*Hook; }

  // Multiplying by 2^64 over the golden ratio spreads tags that count up or differ in any field.
  T*& bucket_of(Tag tag) noexcept { return buckets_[(tag * 0x9e37'79b9'7f4a'7c15) >> shift_]; }

  T*& link_to(Tag tag) noexcept {
    T** link = &bucket_of(tag);
    while (*link != nullptr && (*link)->status.tag != tag) link = &hook(**link).next_tag;
    return *link;
  }

  void unlink(T*& link, T& entry) noexcept {
    const TagHook<T>& own = hook(entry);
    if (own.next == &entry) {
      link = own.next_tag;
      --tags_;
      return;
    }
    hook(*own.previous).next = own.next;
    hook(*own.next).previous = own.previous;
    if (link == &entry) {
      hook(*own.next).next_tag = own.next_tag;
      link = own.next;
    }
  }

  T*& insert(T& entry) {
    if (2 * tags_ >= buckets_.size()) [[unlikely]]
      grow();
    T*& link = link_to(entry.status.tag);
    if (link == nullptr) {
      hook(entry) = {&entry, &entry, nullptr};
      link = &entry;
      ++tags_;
    } else {
      T* last = std::exchange(hook(*link).previous, &entry);
      hook(*last).next = &entry;
      hook(entry) = {link, last, nullptr};
    }
    return link;
  }

  [[gnu::noinline]] void grow() {
    const std::size_t size = buckets_.empty() ? 8 : 2 * buckets_.size();
    std::vector<T*> old;
    try {
      old = std::exchange(buckets_, std::vector<T*>(size));
    } catch (const std::exception&) {
      if (buckets_.empty()) throw;
      return;  // short of memory, the chains grow instead
    }
    shift_ = 64 - std::countr_zero(size);
    for (T* first : old) {
      while (first != nullptr) {
        T*& bucket = bucket_of(first->status.tag);
        T* rest = std::exchange(hook(*first).next_tag, bucket);
        bucket = std::exchange(first, rest);
      }
    }
  }

  std::vector<T*> buckets_;
  std::size_t tags_ = 0;
  int shift_ = 0;
};

}  // namespace oriel::match
