// Waiting for requests, singly, together or through a completion queue.
#include <algorithm>
#include <array>
#include <cstddef>

#include "api/c/groups.hpp"

using namespace oriel::c;
using oriel::Request;
using oriel::Status;

struct oriel_queue {
  oriel::CompletionQueue queue;
};

namespace {

static_assert(sizeof(Status) == sizeof(oriel_status) &&
              offsetof(Status, tag) == offsetof(oriel_status, tag) &&
              offsetof(Status, bytes) == offsetof(oriel_status, bytes) &&
              offsetof(Status, client) == offsetof(oriel_status, client));

Request& request_of(oriel_request* request) { return required(request_in(request), "the request"); }

std::span<Request> requests_of(oriel_request* requests, size_t count) {
  return array_of(request_in(requests), count, "the array of requests");
}

std::span<Status> statuses_of(oriel_status* statuses, size_t count) {
  return {reinterpret_cast<Status*>(statuses), statuses != nullptr ? count : 0};
}

template <class Complete>
int complete_any(size_t* index, oriel_status* status, Complete complete) {
  return guarded(
      [&] {
        size_t& which = required(index, "index");
        const std::optional<oriel::IndexedStatus> completion = complete();
        if (!completion) return false;
        which = completion->index;
        report(completion->status, status);
        return true;
      },
      status, index);
}

oriel::CompletionQueue& queue_of(oriel_queue* queue) { return required(queue, "the queue").queue; }

}  // namespace

int oriel_wait(oriel_request* request, oriel_status* status, int64_t timeout) {
  return guarded([&] { report(request_of(request).wait(after(timeout)), status); }, status);
}

int oriel_test(oriel_request* request, oriel_status* status, int64_t timeout) {
  return guarded(
      [&] {
        const std::optional<Status> found = request_of(request).test(after(timeout));
        if (found) report(*found, status);
        return found.has_value();
      },
      status);
}

int oriel_wait_any(oriel_request* requests, size_t count, size_t* index, oriel_status* status,
                   int64_t timeout) {
  return complete_any(index, status,
                      [&] { return wait_any(requests_of(requests, count), after(timeout)); });
}

int oriel_test_any(oriel_request* requests, size_t count, size_t* index, oriel_status* status,
                   int64_t timeout) {
  return complete_any(index, status,
                      [&] { return test_any(requests_of(requests, count), after(timeout)); });
}

int oriel_wait_all(oriel_request* requests, size_t count, oriel_status* statuses, int64_t timeout) {
  return guarded([&] {
    wait_all(requests_of(requests, count), statuses_of(statuses, count), after(timeout));
  });
}

int oriel_test_all(oriel_request* requests, size_t count, oriel_status* statuses, int64_t timeout) {
  return guarded([&] {
    return test_all(requests_of(requests, count), statuses_of(statuses, count), after(timeout));
  });
}

bool oriel_request_active(const oriel_request* request) {
  return request != nullptr && reinterpret_cast<const Request*>(request)->active();
}

bool oriel_request_cancel(oriel_request* request) {
  return request != nullptr && request_in(request)->cancel();
}

void oriel_request_free(oriel_request* request) {
  if (request != nullptr) *request_in(request) = {};
}

int oriel_queue_create(oriel_node* node, oriel_queue** queue) {
  return make_handle(queue, [&] {
    return new oriel_queue{oriel::CompletionQueue(required(node, "the node").node)};
  });
}

int oriel_queue_add(oriel_queue* queue, oriel_request* request, uint64_t context) {
  return guarded([&] { queue_of(queue).add(std::move(request_of(request)), context); });
}

int oriel_queue_wait(oriel_queue* queue, oriel_completed* completed, size_t room, size_t* count,
                     int64_t timeout) {
  return guarded([&] {
    size_t& reported = required(count, "count");
    reported = 0;
    const std::span<oriel_completed> reports = array_of(completed, room, "completed");
    std::array<oriel::Completed, 64> batch;
    size_t taken = 0;
    do {
      const std::span space(batch.data(), std::min(room - reported, batch.size()));
      taken =
          reported == 0 ? queue_of(queue).wait(space, after(timeout)) : queue_of(queue).poll(space);
      for (const oriel::Completed& one : space.first(taken)) {
        reports[reported] = {one.context, {}, one.error.value()};
        report(one.status, &reports[reported++].status);
      }
    } while (taken == batch.size() && reported < room);
  });
}

bool oriel_queue_cancel(oriel_queue* queue, uint64_t context) {
  return queue != nullptr && queue->queue.cancel(context);
}

int oriel_queue_descriptor(oriel_queue* queue, int* descriptor) {
  return guarded([&] { required(descriptor, "descriptor") = queue_of(queue).descriptor(); });
}

void oriel_queue_free(oriel_queue* queue) { delete queue; }
