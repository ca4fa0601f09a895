// Collectives, and the program's own reductions.
#include <fmt/core.h>

#include <limits>

#include "api/c/groups.hpp"
#include "api/state.hpp"

using namespace oriel::c;
using oriel::Errc;
using oriel::Error;
using oriel::detail::Collective;
using oriel::detail::Combiner;

namespace {

/// Leaves room for more built-in ones.
constexpr int first_defined_reduction = 256;

struct DefinedReduction {
  static void call(const void* state, void* left, const void* right, std::size_t bytes) noexcept {
    const auto& [combine, context] = *std::launder(static_cast<const DefinedReduction*>(state));
    combine(left, right, bytes, context);
  }

  oriel_combine combine;
  void* context;
};

Combiner combiner_of(oriel_group* group, int type, int reduction) {
  if (reduction < first_defined_reduction) {
    return {element_of(type), reduction_of(reduction), oriel::datatype::size_of(element_of(type))};
  }
  oriel_node& node = required(group, "the group").node;
  const std::scoped_lock lock(node.reductions_mutex);
  const std::size_t index = reduction - first_defined_reduction;
  if (index >= node.reductions.size()) refuse_constant("reduction", reduction);
  return node.reductions[index];
}

/// The size of every rank's block, or one for each.
struct BlockSizes {
  BlockSizes(size_t size) noexcept : each(size) {}
  BlockSizes(const oriel_group* group, const size_t* sizes)
      : counts(array_of(sizes, group_of(group).size(), "the array of sizes")) {}

  [[nodiscard]] size_t unit() const noexcept { return counts.empty() ? 0 : 1; }
  [[nodiscard]] size_t of(int rank) const noexcept { return counts.empty() ? each : counts[rank]; }

  template <class Void>
  auto own_block(const oriel_group* group, Void* base) const {
    return bytes_of(base, of(group_of(group).rank()));
  }
  /// Empty unless this rank is `root`, if there is one.
  template <class Void>
  auto all_blocks(const oriel_group* group, Void* base, std::optional<int> root = {}) const {
    const oriel::Group& members = group_of(group);
    size_t total = 0;
    for (int rank = 0; rank < members.size(); ++rank) {
      if (__builtin_add_overflow(total, of(rank), &total)) {
        throw Error(Errc::invalid_argument, "the blocks add up to more than any buffer can hold");
      }
    }
    return bytes_of(base, !root || root == members.rank() ? total : 0);
  }

  size_t each = 0;
  oriel::Counts counts;
};

Collective gather_call(oriel_group* group, int root, const void* mine, void* all,
                       BlockSizes sizes) {
  return {Collective::Kind::gather,
          root,
          sizes.own_block(group, mine),
          sizes.all_blocks(group, all, root),
          {},
          sizes.unit(),
          sizes.counts};
}

Collective scatter_call(oriel_group* group, int root, const void* all, void* mine,
                        BlockSizes sizes) {
  return {Collective::Kind::scatter,
          root,
          sizes.all_blocks(group, all, root),
          sizes.own_block(group, mine),
          {},
          sizes.unit(),
          sizes.counts};
}

Collective allgather_call(oriel_group* group, const void* mine, void* all, BlockSizes sizes) {
  return {Collective::Kind::allgather,
          0,
          sizes.own_block(group, mine),
          sizes.all_blocks(group, all),
          {},
          sizes.unit(),
          sizes.counts};
}

Collective alltoall_call(oriel_group* group, const void* outgoing, void* incoming, BlockSizes sent,
                         BlockSizes received) {
  return {Collective::Kind::alltoall,
          0,
          sent.all_blocks(group, outgoing),
          received.all_blocks(group, incoming),
          {},
          sent.unit(),
          sent.counts,
          received.counts};
}

Collective reduce_scatter_call(oriel_group* group, const void* values, void* mine, BlockSizes sizes,
                               const Combiner& combiner) {
  return {Collective::Kind::reduce_scatter,
          0,
          sizes.all_blocks(group, values),
          sizes.own_block(group, mine),
          combiner,
          sizes.unit(),
          sizes.counts};
}

Collective in_place_call(Collective::Kind kind, void* values, size_t size, const Combiner& combiner,
                         int root = 0) {
  return {kind, root, {}, bytes_of(values, size), combiner};
}

template <class Describe>
int run_call(oriel_group* group, int64_t timeout, Describe describe) {
  return guarded([&] { oriel::detail::Handles::run(group_of(group), describe(), after(timeout)); });
}

template <class Describe>
int start_call(oriel_group* group, oriel_request* request, Describe describe) {
  return guarded([&] {
    oriel::Request& place = new_request(request);
    place = oriel::detail::Handles::start(group_of(group), describe());
  });
}

}  // namespace

int oriel_reduction_define(oriel_node* node, size_t element_size, oriel_combine combine,
                           void* context, int* reduction) {
  return guarded([&] {
    oriel_node& owner = required(node, "the node");
    int& number = required(reduction, "the place for the reduction");
    if (combine == nullptr) refuse_null("the function");
    if (element_size == 0 || element_size > std::numeric_limits<std::uint32_t>::max()) {
      throw Error(Errc::invalid_argument,
                  fmt::format("an element of {} bytes; it must have 1 to 2^32 - 1", element_size));
    }
    Combiner combiner{.element_size = element_size, .function = DefinedReduction::call};
    new (combiner.state.data()) DefinedReduction{combine, context};
    const std::scoped_lock lock(owner.reductions_mutex);
    owner.reductions.push_back(combiner);
    number = first_defined_reduction + static_cast<int>(owner.reductions.size()) - 1;
  });
}

int oriel_barrier(oriel_group* group, int64_t timeout) {
  return run_call(group, timeout, [&] { return Collective{Collective::Kind::barrier}; });
}
int oriel_barrier_async(oriel_group* group, oriel_request* request) {
  return start_call(group, request, [&] { return Collective{Collective::Kind::barrier}; });
}

int oriel_broadcast(oriel_group* group, int root, void* data, size_t size, int64_t timeout) {
  return run_call(group, timeout, [&] {
    return Collective{Collective::Kind::broadcast, root, {}, bytes_of(data, size)};
  });
}
int oriel_broadcast_async(oriel_group* group, int root, void* data, size_t size,
                          oriel_request* request) {
  return start_call(group, request, [&] {
    return Collective{Collective::Kind::broadcast, root, {}, bytes_of(data, size)};
  });
}

int oriel_gather(oriel_group* group, int root, const void* mine, size_t size, void* all,
                 int64_t timeout) {
  return run_call(group, timeout, [&] { return gather_call(group, root, mine, all, {size}); });
}
int oriel_gather_async(oriel_group* group, int root, const void* mine, size_t size, void* all,
                       oriel_request* request) {
  return start_call(group, request, [&] { return gather_call(group, root, mine, all, {size}); });
}

int oriel_scatter(oriel_group* group, int root, const void* all, void* mine, size_t size,
                  int64_t timeout) {
  return run_call(group, timeout, [&] { return scatter_call(group, root, all, mine, {size}); });
}
int oriel_scatter_async(oriel_group* group, int root, const void* all, void* mine, size_t size,
                        oriel_request* request) {
  return start_call(group, request, [&] { return scatter_call(group, root, all, mine, {size}); });
}

int oriel_allgather(oriel_group* group, const void* mine, size_t size, void* all, int64_t timeout) {
  return run_call(group, timeout, [&] { return allgather_call(group, mine, all, {size}); });
}
int oriel_allgather_async(oriel_group* group, const void* mine, size_t size, void* all,
                          oriel_request* request) {
  return start_call(group, request, [&] { return allgather_call(group, mine, all, {size}); });
}

int oriel_alltoall(oriel_group* group, const void* outgoing, size_t size, void* incoming,
                   int64_t timeout) {
  return run_call(group, timeout,
                  [&] { return alltoall_call(group, outgoing, incoming, {size}, {size}); });
}
int oriel_alltoall_async(oriel_group* group, const void* outgoing, size_t size, void* incoming,
                         oriel_request* request) {
  return start_call(group, request,
                    [&] { return alltoall_call(group, outgoing, incoming, {size}, {size}); });
}

int oriel_reduce(oriel_group* group, int root, void* values, size_t size, int type, int reduction,
                 int64_t timeout) {
  return run_call(group, timeout, [&] {
    return in_place_call(Collective::Kind::reduce, values, size,
                         combiner_of(group, type, reduction), root);
  });
}
int oriel_reduce_async(oriel_group* group, int root, void* values, size_t size, int type,
                       int reduction, oriel_request* request) {
  return start_call(group, request, [&] {
    return in_place_call(Collective::Kind::reduce, values, size,
                         combiner_of(group, type, reduction), root);
  });
}

int oriel_allreduce(oriel_group* group, void* values, size_t size, int type, int reduction,
                    int64_t timeout) {
  return run_call(group, timeout, [&] {
    return in_place_call(Collective::Kind::allreduce, values, size,
                         combiner_of(group, type, reduction));
  });
}
int oriel_allreduce_async(oriel_group* group, void* values, size_t size, int type, int reduction,
                          oriel_request* request) {
  return start_call(group, request, [&] {
    return in_place_call(Collective::Kind::allreduce, values, size,
                         combiner_of(group, type, reduction));
  });
}

int oriel_reduce_scatter(oriel_group* group, const void* values, void* mine, size_t size, int type,
                         int reduction, int64_t timeout) {
  return run_call(group, timeout, [&] {
    return reduce_scatter_call(group, values, mine, {size}, combiner_of(group, type, reduction));
  });
}
int oriel_reduce_scatter_async(oriel_group* group, const void* values, void* mine, size_t size,
                               int type, int reduction, oriel_request* request) {
  return start_call(group, request, [&] {
    return reduce_scatter_call(group, values, mine, {size}, combiner_of(group, type, reduction));
  });
}

int oriel_scan(oriel_group* group, void* values, size_t size, int type, int reduction,
               int64_t timeout) {
  return run_call(group, timeout, [&] {
    return in_place_call(Collective::Kind::scan, values, size, combiner_of(group, type, reduction));
  });
}
int oriel_scan_async(oriel_group* group, void* values, size_t size, int type, int reduction,
                     oriel_request* request) {
  return start_call(group, request, [&] {
    return in_place_call(Collective::Kind::scan, values, size, combiner_of(group, type, reduction));
  });
}

int oriel_exclusive_scan(oriel_group* group, void* values, size_t size, int type, int reduction,
                         int64_t timeout) {
  return run_call(group, timeout, [&] {
    return in_place_call(Collective::Kind::exclusive_scan, values, size,
                         combiner_of(group, type, reduction));
  });
}
int oriel_exclusive_scan_async(oriel_group* group, void* values, size_t size, int type,
                               int reduction, oriel_request* request) {
  return start_call(group, request, [&] {
    return in_place_call(Collective::Kind::exclusive_scan, values, size,
                         combiner_of(group, type, reduction));
  });
}

int oriel_gatherv(oriel_group* group, int root, const void* mine, void* all, const size_t* sizes,
                  int64_t timeout) {
  return run_call(group, timeout, [&] {
    return gather_call(group, root, mine, all, {group, sizes});
  });
}
int oriel_gatherv_async(oriel_group* group, int root, const void* mine, void* all,
                        const size_t* sizes, oriel_request* request) {
  return start_call(group, request, [&] {
    return gather_call(group, root, mine, all, {group, sizes});
  });
}

int oriel_scatterv(oriel_group* group, int root, const void* all, void* mine, const size_t* sizes,
                   int64_t timeout) {
  return run_call(group, timeout, [&] {
    return scatter_call(group, root, all, mine, {group, sizes});
  });
}
int oriel_scatterv_async(oriel_group* group, int root, const void* all, void* mine,
                         const size_t* sizes, oriel_request* request) {
  return start_call(group, request, [&] {
    return scatter_call(group, root, all, mine, {group, sizes});
  });
}

int oriel_allgatherv(oriel_group* group, const void* mine, void* all, const size_t* sizes,
                     int64_t timeout) {
  return run_call(group, timeout, [&] { return allgather_call(group, mine, all, {group, sizes}); });
}
int oriel_allgatherv_async(oriel_group* group, const void* mine, void* all, const size_t* sizes,
                           oriel_request* request) {
  return start_call(group, request, [&] {
    return allgather_call(group, mine, all, {group, sizes});
  });
}

int oriel_reduce_scatterv(oriel_group* group, const void* values, void* mine, const size_t* sizes,
                          int type, int reduction, int64_t timeout) {
  return run_call(group, timeout, [&] {
    return reduce_scatter_call(group, values, mine, {group, sizes},
                               combiner_of(group, type, reduction));
  });
}
int oriel_reduce_scatterv_async(oriel_group* group, const void* values, void* mine,
                                const size_t* sizes, int type, int reduction,
                                oriel_request* request) {
  return start_call(group, request, [&] {
    return reduce_scatter_call(group, values, mine, {group, sizes},
                               combiner_of(group, type, reduction));
  });
}

int oriel_alltoallv(oriel_group* group, const void* outgoing, void* incoming,
                    const size_t* outgoing_sizes, const size_t* incoming_sizes, int64_t timeout) {
  return run_call(group, timeout, [&] {
    return alltoall_call(group, outgoing, incoming, {group, outgoing_sizes},
                         {group, incoming_sizes});
  });
}
int oriel_alltoallv_async(oriel_group* group, const void* outgoing, void* incoming,
                          const size_t* outgoing_sizes, const size_t* incoming_sizes,
                          oriel_request* request) {
  return start_call(group, request, [&] {
    return alltoall_call(group, outgoing, incoming, {group, outgoing_sizes},
                         {group, incoming_sizes});
  });
}
