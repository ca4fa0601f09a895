// Finds the rows of a table that have some key, without a scan of the table.
#pragma once

#include <cstdint>
#include <set>
#include <utility>

namespace oriel::base {

/// Each row has one key, which any number of rows may share.
template <class Key>
class SecondaryIndex {
 public:
  using Row = std::uint32_t;

  void add(Row row, Key key) { entries_.emplace(key, row); }
  /// `from` must be the row's key. It does not allocate.
  void change(Row row, Key from, Key to) noexcept {
    auto entry = entries_.extract({from, row});
    entry.value().first = to;
    entries_.insert(std::move(entry));
  }
  /// Calls `visit(row)` for each row that has `key`.
  template <class Visit>
  void for_each(Key key, Visit visit) const {
    for (auto entry = entries_.lower_bound({key, 0});
         entry != entries_.end() && entry->first == key; ++entry) {
      visit(entry->second);
    }
  }

 private:
  std::set<std::pair<Key, Row>> entries_;
};

}  // namespace oriel::base
