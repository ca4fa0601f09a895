// Making and destroying groups.
#include "api/c/groups.hpp"

#include <fmt/core.h>

using namespace oriel::c;
using oriel::Errc;
using oriel::Error;
using oriel::Group;

namespace {

template <class Make>
int derive(oriel_group* parent, oriel_group** made, Make make) {
  return make_handle(made, [&] {
    Group group = make(group_of(parent));
    return new oriel_group{parent->node, std::move(group)};
  });
}

}  // namespace

oriel::Gather oriel::c::gather_of(const oriel_host* host) {
  if (required(host, "the host").gather == nullptr) refuse_null("the host's gather");
  return [host = *host](oriel::Bytes mine, oriel::MutableBytes all) {
    const int code = host.gather(host.context, mine.data(), mine.size(), all.data());
    if (code != 0)
      throw Error(Errc::peer_unreachable, fmt::format("the host's gather gave {}", code));
  };
}

int oriel_group_create_hosted(oriel_node* node, const oriel_host* host, oriel_group** made) {
  return make_handle(made, [&] {
    const oriel::Gather gather = gather_of(host);
    Group group = required(node, "the node").node.make_group(host->size, gather);
    return new oriel_group{*node, std::move(group)};
  });
}

int oriel_group_rank(const oriel_group* group) {
  return group != nullptr ? group->group.rank() : 0;
}

int oriel_group_size(const oriel_group* group) {
  return group != nullptr ? group->group.size() : 0;
}

int oriel_group_job_rank(const oriel_group* group, int rank, int* job_rank) {
  return guarded([&] { required(job_rank, "job_rank") = group_of(group).job_rank(rank); });
}

int oriel_group_duplicate(oriel_group* group, oriel_group** made, int64_t timeout) {
  return derive(group, made, [&](Group& parent) { return parent.duplicate(after(timeout)); });
}

int oriel_group_split(oriel_group* group, int colour, int key, oriel_group** made,
                      int64_t timeout) {
  return derive(group, made,
                [&](Group& parent) { return parent.split(colour, key, after(timeout)); });
}

int oriel_group_split_by_host(oriel_group* group, oriel_group** made, int64_t timeout) {
  return derive(group, made, [&](Group& parent) { return parent.split_by_host(after(timeout)); });
}

void oriel_group_free(oriel_group* group) {
  if (group != nullptr && group != &group->node.world) delete group;
}
