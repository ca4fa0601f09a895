// Oriel's C API. Throughout:
//
// - A call that can fail returns ORIEL_OK or an error, and `oriel_last_error` then has the details.
//   Any of them can give ORIEL_OUT_OF_MEMORY, or ORIEL_INVALID_ARGUMENT for a null pointer that it
//   needs or a number that is none of the constants. Calls that return no such code never fail, and
//   give 0, false or null for a null handle.
// - Only calls with a `timeout` wait for other ranks, unless a comment says otherwise, and once it
//   has passed they give ORIEL_TIMED_OUT. It is in nanoseconds: 0 or less looks once, and
//   ORIEL_FOREVER never gives up.
// - Whatever needs another rank can give a *peer error*: ORIEL_PEER_LOST, ORIEL_PEER_UNREACHABLE,
//   ORIEL_LINK_FAILED, ORIEL_DATAPLANE_LOST, ORIEL_PROTOCOL_VIOLATION, or the ORIEL_CANNOT_PIN that
//   broke the connection. A rank outside the group or window gives ORIEL_INVALID_RANK.
// - A call is done with what its pointers name when it returns, unless it says that it borrows.
// - The caller owns each handle that a call makes, and ends it with its `_free`, which takes null.
//   A call that fails to make one stores null. Free all that came from a node, but for an
//   allocation, before the node.
// - Sizes, offsets and strides are in bytes.
// - `options` is null, or a list of "name=value" strings that ends with a null. A flag is `on` or
//   `off`. An unknown name or a wrong value gives ORIEL_BAD_OPTION.
// - A `status` may be null. It is written only on success, and for ORIEL_TRUNCATED.
// - Any thread may call anything, but only one at a time may use a request or a message.
// - Under `oriel run --recover`, calls on the node, messages and groups can also give
//   ORIEL_LOG_FAILED or ORIEL_DIVERGED. Collectives, and receives that have matched, then heed no
//   timeout. Windows, services, hosted groups, a second node, a queue's descriptor and receiving in
//   two threads at once are refused with ORIEL_NOT_RECOVERABLE.
#ifndef ORIEL_ORIEL_H
#define ORIEL_ORIEL_H

#include <oriel/detail/c_inline.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming, modernize-use-nullptr): this is C

typedef struct oriel_allocation oriel_allocation;
typedef struct oriel_node oriel_node;
typedef struct oriel_group oriel_group;
typedef struct oriel_layout oriel_layout;
typedef struct oriel_message oriel_message;
typedef struct oriel_queue oriel_queue;
typedef struct oriel_registration oriel_registration;
typedef struct oriel_window oriel_window;

#define ORIEL_FOREVER INT64_MAX
#define ORIEL_ANY_SOURCE (-1)
#define ORIEL_ANY_TAG UINT64_MAX
#define ORIEL_EVERY_RANK (-2)

// Errors. The numbers are those of `oriel::Errc`.

enum {
  ORIEL_OK,
  ORIEL_WOULD_BLOCK,
  ORIEL_TIMED_OUT,
  ORIEL_INVALID_ARGUMENT,
  ORIEL_INVALID_RANK,
  ORIEL_OUT_OF_RANGE,
  ORIEL_TRUNCATED,
  ORIEL_TOO_LARGE,
  ORIEL_UNSUPPORTED_REDUCTION,
  ORIEL_NO_EPOCH,
  ORIEL_WINDOW_FREED,
  ORIEL_OUT_OF_MEMORY,
  ORIEL_BAD_OPTION,
  ORIEL_WIRE_UNAVAILABLE,
  ORIEL_PERMISSION_DENIED,
  ORIEL_PEER_UNREACHABLE,
  ORIEL_PEER_LOST,
  ORIEL_PROTOCOL_VIOLATION,
  ORIEL_GROUP_BROKEN,
  ORIEL_NOT_LOCKED,
  ORIEL_EPOCH_OPEN,
  ORIEL_LOCKS_DISABLED,
  ORIEL_NOT_ATTACHED,
  ORIEL_ALREADY_ATTACHED,
  ORIEL_WRONG_FLAVOUR,
  ORIEL_WINDOWS_LEFT,
  ORIEL_CANNOT_PIN,
  ORIEL_LINK_FAILED,
  ORIEL_DATAPLANE_LOST,
  ORIEL_TOO_MANY_CLIENTS,
  ORIEL_WRONG_KEY,
  ORIEL_UNKNOWN_NAME,
  ORIEL_READ_ONLY,
  ORIEL_OWNER_DIED,
  ORIEL_LOG_FAILED,
  ORIEL_DIVERGED,
  ORIEL_NOT_RECOVERABLE,
  ORIEL_ENCRYPTION_MISMATCH
};

/// An error's cause and its usual remedy. The text lasts for ever.
const char* oriel_error_text(int error);
/// What went wrong in this thread's latest failed call; ORIEL_WOULD_BLOCK is no failure. The text
/// is the library's, and lasts until this thread's next failure or its end.
const char* oriel_last_error(void);
/// The library's release, as `major.minor.patch`. The text lasts for ever.
const char* oriel_version(void);

// Element types and reductions. Integers take all reductions but the `_LOC` ones, floating-point
// types the first four, complex ones the first two, ORIEL_BOOL the logical ones, and located ones
// the `_LOC` ones. In a window, every type takes ORIEL_REPLACE and ORIEL_NO_OP too. Any other pair
// gives ORIEL_UNSUPPORTED_REDUCTION, and a size that is no whole number of elements
// ORIEL_INVALID_ARGUMENT.

enum {
  ORIEL_INT8,
  ORIEL_UINT8,
  ORIEL_INT16,
  ORIEL_UINT16,
  ORIEL_INT32,
  ORIEL_UINT32,
  ORIEL_INT64,
  ORIEL_UINT64,
  ORIEL_FLOAT,
  ORIEL_DOUBLE,
  ORIEL_LONG_DOUBLE,
  ORIEL_COMPLEX_FLOAT,
  ORIEL_COMPLEX_DOUBLE,
  ORIEL_COMPLEX_LONG_DOUBLE,
  ORIEL_BOOL,
  ORIEL_LOCATED_INT16,  ///< `struct { int16_t value; int index; }`, and likewise the rest.
  ORIEL_LOCATED_INT32,
  ORIEL_LOCATED_INT64,
  ORIEL_LOCATED_FLOAT,
  ORIEL_LOCATED_DOUBLE,
  ORIEL_LOCATED_LONG_DOUBLE,
  ORIEL_LOCATED_FLOAT_FLOAT,  ///< `struct { float value, index; }`, as in Fortran.
  ORIEL_LOCATED_DOUBLE_DOUBLE
};

enum {
  ORIEL_SUM,
  ORIEL_PRODUCT,
  ORIEL_MIN,
  ORIEL_MAX,
  ORIEL_BIT_AND,
  ORIEL_BIT_OR,
  ORIEL_BIT_XOR,
  ORIEL_LOGICAL_AND,
  ORIEL_LOGICAL_OR,
  ORIEL_LOGICAL_XOR,
  ORIEL_REPLACE,
  ORIEL_NO_OP,
  ORIEL_MIN_LOC,
  ORIEL_MAX_LOC
};

// Layouts say which parts of some memory a call covers, and in what order. They need no node. No
// call borrows one, so it may be freed as soon as the call returns. Making one gives
// ORIEL_TOO_LARGE past 4,194,304 blocks, 8 levels of repetition or 2^63 bytes.

typedef struct oriel_block {
  size_t offset;
  size_t length;
} oriel_block;

/// `count` blocks of `length` bytes, whose starts are `stride` apart.
int oriel_layout_strided(size_t count, size_t length, size_t stride, oriel_layout** layout);
/// The blocks, in the order given.
int oriel_layout_indexed(const oriel_block* blocks, size_t count, oriel_layout** layout);
/// `inner` `count` times, each `stride` after the last.
int oriel_layout_repeated(const oriel_layout* inner, size_t count, size_t stride,
                          oriel_layout** layout);
/// The bytes that it covers.
size_t oriel_layout_size(const oriel_layout* layout);
/// The bytes from its origin to the end of its furthest block.
size_t oriel_layout_extent(const oriel_layout* layout);
/// Operations under way, and layouts made from this one, go on.
void oriel_layout_free(oriel_layout* layout);

// How a call names memory. These own nothing. Where `layout` is not null, only the parts that it
// covers count, and a `size` less than its extent gives ORIEL_INVALID_ARGUMENT.

/// The caller's memory, to be read.
typedef struct oriel_source {
  const void* base;
  size_t size;
  const oriel_layout* layout;
} oriel_source;

/// The caller's memory, to be written.
typedef struct oriel_sink {
  void* base;
  size_t size;
  const oriel_layout* layout;
} oriel_sink;

/// A place in a window. `index` counts that rank's displacement units, which by default are bytes.
typedef struct oriel_place {
  int rank;
  size_t index;
  const oriel_layout* layout;
} oriel_place;

/// These three name memory with no layout, and check nothing.
static inline oriel_source oriel_from(const void* base, size_t size) {
  oriel_source source;
  oriel_detail_store_pair(&source, (size_t)base, size);
  source.layout = NULL;
  return source;
}
static inline oriel_sink oriel_into(void* base, size_t size) {
  oriel_sink sink;
  oriel_detail_store_pair(&sink, (size_t)base, size);
  sink.layout = NULL;
  return sink;
}
static inline oriel_place oriel_at(int rank, size_t index) {
  oriel_place place;
  size_t padded_rank = 0;
  __builtin_memcpy(&padded_rank, &rank, sizeof rank);
  oriel_detail_store_pair(&place, padded_rank, index);
  place.layout = NULL;
  return place;
}

// The node. Its options are `wire`, `progress`, `faults`, `rank`, `size`, `key_file`,
// `job_directory`, `root`, `join_timeout_ms`, `peer_timeout_ms`, `unexpected_limit`,
// `pool_frames`, `max_clients` and `telemetry`, as docs/configuration.md describes them, and the
// defaults of all the windows' options but `displacement_unit`. Making one can give
// ORIEL_WIRE_UNAVAILABLE, ORIEL_WRONG_KEY, ORIEL_PERMISSION_DENIED, ORIEL_CANNOT_PIN, a peer
// error, or ORIEL_TOO_MANY_CLIENTS from a full server or dataplane.

/// Joins the job, and waits until every rank has arrived, within `join_timeout_ms`. All ranks make
/// a job's nodes in the same order, one at a time.
int oriel_node_create(const char* const* options, oriel_node** node);
/// Another library's ranks, such as an MPI communicator's. `gather` is a collective that fills
/// `all` with each rank's `size` bytes at `mine`, in rank order. It returns 0, or else the call
/// that runs it gives ORIEL_PEER_UNREACHABLE. `while_waiting` may be null. Threads that wait in the
/// node call it again and again, so that the library can make progress; it must not wait.
typedef struct oriel_host {
  int rank;
  int size;
  int (*gather)(void* context, const void* mine, size_t size, void* all);
  void (*while_waiting)(void* context);
  void* context;
} oriel_host;
/// Makes a job of those ranks, and waits for them all with no timeout: a rank at which it fails
/// must end the job. Only this call uses `gather`, but `while_waiting` borrows `context` until the
/// node is freed.
int oriel_node_create_hosted(const oriel_host* host, const char* const* options, oriel_node** node);
/// A server: rank 0 of a world that has messages but no collectives. It waits for no client, and
/// needs a key. `address` is `HOST:PORT`, a socket's path or `@NAME`; null means `ORIEL_LISTEN`.
int oriel_node_listen(const char* address, const char* const* options, oriel_node** node);
/// A client: rank 1, beside the server's 0. Waits until the server has answered. Gives
/// ORIEL_WRONG_KEY, or ORIEL_PEER_UNREACHABLE if nothing answers.
int oriel_node_connect(const char* address, const char* const* options, oriel_node** node);
/// Waits for a job's other ranks, whose calls that need this one give ORIEL_PEER_LOST. Then waits
/// until what was sent has arrived, for 5 s even if `timeout` is less, and frees the node whatever
/// it returns. It returns a failure that no call has: a peer error if messages may not have
/// arrived, or that of collectives that differed. A rank's loss alone is no error here. Under
/// recovery it can give ORIEL_LOG_FAILED or ORIEL_DIVERGED. ORIEL_WINDOWS_LEFT means that some
/// windows were not freed, and still need `oriel_window_free`.
int oriel_node_free(oriel_node* node, int64_t timeout);
/// All ranks of the job. It lasts as long as the node, which keeps it: freeing it does nothing.
oriel_group* oriel_node_world(oriel_node* node);
/// Receives and sends one burst of frames. Returns whether any moved: with a pinned engine, since
/// the last call. Under recovery it always says no.
bool oriel_node_poll(oriel_node* node);
/// Gives the state in this rank's latest checkpoint, which the caller ends with `free`, or null if
/// there is none. What comes before is replayed after every restart, so make lasting groups there.
/// Gives ORIEL_INVALID_ARGUMENT if called twice, or as a checkpoint does for what is open.
int oriel_node_restore(oriel_node* node, void** state, size_t* size);
/// Under `--recover`, copies `state` to disk in place of the last checkpoint, which stands if the
/// disk is full. Gives ORIEL_INVALID_ARGUMENT before `oriel_node_restore`, or under `--recover`
/// while a receive, a synchronous send, a collective, a message or a group from after that call is
/// open.
int oriel_node_checkpoint(oriel_node* node, const void* state, size_t size);
/// Pins memory for a `verbs` or `pci` wire's device, to spare large transfers a copy. No call needs
/// it. Borrows the memory until the result is freed. Gives ORIEL_CANNOT_PIN.
int oriel_node_register_memory(oriel_node* node, void* base, size_t size,
                               oriel_registration** made);
/// Call it before freeing the memory or the node, and once no operation borrows the memory.
void oriel_registration_free(oriel_registration* registration);
/// Zero-filled, page-aligned memory that a dataplane uses in place. It may outlive the node. With
/// its share used up, this waits for the dataplane: ORIEL_DATAPLANE_LOST or ORIEL_TIMED_OUT.
int oriel_node_allocate(oriel_node* node, size_t size, oriel_allocation** made);
/// Lends the memory until the allocation is freed. Null for a size of 0.
void* oriel_allocation_base(const oriel_allocation* allocation);
/// Call it once no operation borrows the memory.
void oriel_allocation_free(oriel_allocation* allocation);

// Groups. The calls here with a `timeout` are collectives, like those further down. Every rank
// calls a group's collectives in the same order, with the same sizes, from one thread at a time. A
// rank that sees otherwise gives ORIEL_INVALID_ARGUMENT, as do a server and its clients. Once one
// has failed midway or timed out, later ones give ORIEL_GROUP_BROKEN, or the peer error that was
// the cause.

/// This rank's place, and the number of ranks. Neither is an error code.
int oriel_group_rank(const oriel_group* group);
int oriel_group_size(const oriel_group* group);
/// The rank that a member has in the world.
int oriel_group_job_rank(const oriel_group* group, int rank, int* job_rank);
/// The same ranks, in the same order. This and the splits wait for every rank of `group`. The new
/// group may outlive that one, and shares no messages or collectives with it.
int oriel_group_duplicate(oriel_group* group, oriel_group** made, int64_t timeout);
/// The ranks that give the same `colour`, in the order of their keys and then of their ranks.
int oriel_group_split(oriel_group* group, int colour, int key, oriel_group** made, int64_t timeout);
/// The ranks that share memory with this one, in the same order. Over other wires, this one alone.
int oriel_group_split_by_host(oriel_group* group, oriel_group** made, int64_t timeout);
/// The host's ranks, which are some of the node's. It waits for those alone, in `gather`, and keeps
/// nothing of `host`. Gives ORIEL_INVALID_ARGUMENT unless they are distinct ranks of this job.
int oriel_group_create_hosted(oriel_node* node, const oriel_host* host, oriel_group** made);
/// The group's requests, matched messages and windows go on. After the last receive and message,
/// unmatched messages are dropped, and a send that waits for this rank gives ORIEL_PEER_LOST.
void oriel_group_free(oriel_group* group);

// Requests.

typedef struct oriel_status {
  int source;
  uint64_t tag;
  size_t bytes;  ///< As sent.
  /// On a server, the client that sent it. Unlike a rank, this number is never given to another
  /// client. It is 0 for any other message.
  uint64_t client;
} oriel_status;

/// An operation that borrows its buffer until the request is empty. All zeros is an empty request,
/// which a call that fails to start one leaves too. Starting one overwrites what was there, so
/// finish or free that first. It may be moved by copying, if only one of the copies is used again.
typedef struct oriel_request {
  void* opaque[2];
} oriel_request;

// A wait that times out gives its unfinished requests up, as `oriel_request_free` does. A test
// returns ORIEL_WOULD_BLOCK instead, and they go on. A request that has been reported is empty. So
// is one that has failed: the call returns its error, such as ORIEL_TRUNCATED, a peer error or a
// window operation's, and leaves the others as they are. Requests of two nodes in one call give
// ORIEL_INVALID_ARGUMENT.

/// Wait until the request is complete; an empty one is. Only a receive or a notification has a
/// `status` that means anything.
int oriel_wait(oriel_request* request, oriel_status* status, int64_t timeout);
int oriel_test(oriel_request* request, oriel_status* status, int64_t timeout);
/// Wait until an active request is complete or has failed, and give its `index`. They give
/// ORIEL_INVALID_ARGUMENT if none is active.
int oriel_wait_any(oriel_request* requests, size_t count, size_t* index, oriel_status* status,
                   int64_t timeout);
int oriel_test_any(oriel_request* requests, size_t count, size_t* index, oriel_status* status,
                   int64_t timeout);
/// Wait until all active requests are complete, and report all or none. `statuses` is null, or has
/// `count` places. It is written only on success, and only for those requests.
int oriel_wait_all(oriel_request* requests, size_t count, oriel_status* statuses, int64_t timeout);
int oriel_test_all(oriel_request* requests, size_t count, oriel_status* statuses, int64_t timeout);
/// Whether its result has yet to be reported. It may be complete all the same.
bool oriel_request_active(const oriel_request* request);
/// Withdraws a receive that has no match yet, or a send of which its receiver knows nothing, but
/// never anything else. If that worked the request is empty; if not, it completes as usual.
bool oriel_request_cancel(oriel_request* request);
/// Gives the request up, which empties it and frees its buffer. A send or a write goes on from a
/// copy, and a read is dropped. A receive's message goes back into matching, unless it was complete
/// or being truncated. An unfinished collective breaks its group. Under recovery, this waits for a
/// collective, and for a receive that has matched.
void oriel_request_free(oriel_request* request);

// Collectives. Where a buffer has a block for each rank, `size` is that of one block. A call's
// input and output may overlap. ORIEL_REPLACE and ORIEL_NO_OP give ORIEL_UNSUPPORTED_REDUCTION.
//
// An `_async` form never waits. It takes its place in the group's order when it is called, and
// borrows the buffers until `request` is empty. Giving that up before it is complete breaks the
// group, as a timeout does.

/// Replaces each element at `left` with its combination with the one at `right`, which comes from
/// higher ranks. Both have `size` bytes. It must be associative, and give the same result on every
/// rank. It may run on any of the node's threads, and must not call Oriel.
typedef void (*oriel_combine)(void* left, const void* right, size_t size, void* context);
/// Gives a number that this node's collectives take as a `reduction`, in which case they ignore
/// `type`. It lasts as long as the node, which borrows `context`. An element has 1 to 2^32 - 1
/// bytes.
int oriel_reduction_define(oriel_node* node, size_t element_size, oriel_combine combine,
                           void* context, int* reduction);

/// Completes once every rank has called it.
int oriel_barrier(oriel_group* group, int64_t timeout);
int oriel_barrier_async(oriel_group* group, oriel_request* request);
/// Copies `root`'s data into everyone else's.
int oriel_broadcast(oriel_group* group, int root, void* data, size_t size, int64_t timeout);
int oriel_broadcast_async(oriel_group* group, int root, void* data, size_t size,
                          oriel_request* request);
/// Fills `root`'s `all` with each rank's `mine`, in rank order. The other ranks' `all` is ignored.
int oriel_gather(oriel_group* group, int root, const void* mine, size_t size, void* all,
                 int64_t timeout);
int oriel_gather_async(oriel_group* group, int root, const void* mine, size_t size, void* all,
                       oriel_request* request);
/// The reverse: each rank's `mine` gets its block of `root`'s `all`.
int oriel_scatter(oriel_group* group, int root, const void* all, void* mine, size_t size,
                  int64_t timeout);
int oriel_scatter_async(oriel_group* group, int root, const void* all, void* mine, size_t size,
                        oriel_request* request);
/// Fills every rank's `all` with each rank's `mine`, in rank order.
int oriel_allgather(oriel_group* group, const void* mine, size_t size, void* all, int64_t timeout);
int oriel_allgather_async(oriel_group* group, const void* mine, size_t size, void* all,
                          oriel_request* request);
/// Both buffers have a block for each rank. Block `j` of rank `i`'s `outgoing` becomes block `i` of
/// rank `j`'s `incoming`.
int oriel_alltoall(oriel_group* group, const void* outgoing, size_t size, void* incoming,
                   int64_t timeout);
int oriel_alltoall_async(oriel_group* group, const void* outgoing, size_t size, void* incoming,
                         oriel_request* request);
/// Replaces each of `root`'s elements with its reduction over all ranks. The others keep theirs.
int oriel_reduce(oriel_group* group, int root, void* values, size_t size, int type, int reduction,
                 int64_t timeout);
int oriel_reduce_async(oriel_group* group, int root, void* values, size_t size, int type,
                       int reduction, oriel_request* request);
/// Replaces each element with its reduction over all ranks. All get the same bits.
int oriel_allreduce(oriel_group* group, void* values, size_t size, int type, int reduction,
                    int64_t timeout);
int oriel_allreduce_async(oriel_group* group, void* values, size_t size, int type, int reduction,
                          oriel_request* request);
/// `values` has a block for each rank. `mine` gets the reduction of this rank's block of each.
int oriel_reduce_scatter(oriel_group* group, const void* values, void* mine, size_t size, int type,
                         int reduction, int64_t timeout);
int oriel_reduce_scatter_async(oriel_group* group, const void* values, void* mine, size_t size,
                               int type, int reduction, oriel_request* request);
/// Replaces each element with its reduction over the ranks up to and including this one.
int oriel_scan(oriel_group* group, void* values, size_t size, int type, int reduction,
               int64_t timeout);
int oriel_scan_async(oriel_group* group, void* values, size_t size, int type, int reduction,
                     oriel_request* request);
/// Likewise over the ranks before this one. Rank 0 gets the reduction's identity, such as 0 for a
/// sum, or with the program's own reduction keeps its values.
int oriel_exclusive_scan(oriel_group* group, void* values, size_t size, int type, int reduction,
                         int64_t timeout);
int oriel_exclusive_scan_async(oriel_group* group, void* values, size_t size, int type,
                               int reduction, oriel_request* request);

// The same with a size for each rank, whose blocks follow each other with no gaps. Every rank gives
// all the sizes, and they are not borrowed.

int oriel_gatherv(oriel_group* group, int root, const void* mine, void* all, const size_t* sizes,
                  int64_t timeout);
int oriel_gatherv_async(oriel_group* group, int root, const void* mine, void* all,
                        const size_t* sizes, oriel_request* request);
int oriel_scatterv(oriel_group* group, int root, const void* all, void* mine, const size_t* sizes,
                   int64_t timeout);
int oriel_scatterv_async(oriel_group* group, int root, const void* all, void* mine,
                         const size_t* sizes, oriel_request* request);
int oriel_allgatherv(oriel_group* group, const void* mine, void* all, const size_t* sizes,
                     int64_t timeout);
int oriel_allgatherv_async(oriel_group* group, const void* mine, void* all, const size_t* sizes,
                           oriel_request* request);
int oriel_reduce_scatterv(oriel_group* group, const void* values, void* mine, const size_t* sizes,
                          int type, int reduction, int64_t timeout);
int oriel_reduce_scatterv_async(oriel_group* group, const void* values, void* mine,
                                const size_t* sizes, int type, int reduction,
                                oriel_request* request);
/// Here each rank has sizes of its own: what it sends to each rank, and what it expects from each.
int oriel_alltoallv(oriel_group* group, const void* outgoing, void* incoming,
                    const size_t* outgoing_sizes, const size_t* incoming_sizes, int64_t timeout);
int oriel_alltoallv_async(oriel_group* group, const void* outgoing, void* incoming,
                          const size_t* outgoing_sizes, const size_t* incoming_sizes,
                          oriel_request* request);

// The completion queue takes over requests of any kind, and reports each once, in the order in
// which they finish. A request's failure is in its `error`, and is not the call's.

typedef struct oriel_completed {
  uint64_t context;
  oriel_status status;  ///< Also written for ORIEL_TRUNCATED.
  int error;
} oriel_completed;

/// Borrows `node` until the queue is freed.
int oriel_queue_create(oriel_node* node, oriel_queue** queue);
/// Empties `request`, whose buffer stays borrowed until it is reported. One that is complete or
/// empty can be reported at once. Another node's gives ORIEL_INVALID_ARGUMENT, and is left as it
/// was.
int oriel_queue_add(oriel_queue* queue, oriel_request* request, uint64_t context);
/// Waits for at least one request, and reports up to `room`. At the timeout it succeeds, with a
/// `count` of 0, and the requests go on. A `room` of 0 gives ORIEL_INVALID_ARGUMENT.
int oriel_queue_wait(oriel_queue* queue, oriel_completed* completed, size_t room, size_t* count,
                     int64_t timeout);
/// Withdraws the oldest request with this context that `oriel_request_cancel` would, and returns
/// whether there was one. Its buffer is then free, and it is never reported.
bool oriel_queue_cancel(oriel_queue* queue, uint64_t context);
/// For `poll` or `epoll`: readable while completions wait. Before each sleep, wait with a timeout
/// of 0 until that reports none. From then on, any frame may make it readable too. It stays the
/// queue's: do not read or close it. Gives ORIEL_BAD_OPTION with `standby=off`.
int oriel_queue_descriptor(oriel_queue* queue, int* descriptor);
/// Gives up the requests that have not been reported, as `oriel_request_free` would.
void oriel_queue_free(oriel_queue* queue);

// Messages. Those from one rank to another never overtake, and the earliest matching receive wins.
// ORIEL_ANY_SOURCE and ORIEL_ANY_TAG are wildcards, and sending that tag gives
// ORIEL_INVALID_ARGUMENT. A wait for any source goes on when a peer is lost, unless that is a
// client's server. The `_async` calls never wait, and borrow the buffer until `request` is empty.
// They fail for bad arguments or a lack of memory, and the request reports the rest.

/// Up to 8,192 bytes leave without waiting for their receive, while the receiver has room for them;
/// any other send may wait for it. After a timeout the message arrives whole or not at all.
int oriel_send(oriel_group* group, int destination, uint64_t tag, oriel_source data,
               int64_t timeout);
int oriel_send_async(oriel_group* group, int destination, uint64_t tag, oriel_source data,
                     oriel_request* request);
/// These send to the sender of the message that `to` describes. On a server they give
/// ORIEL_PEER_LOST if that client has gone, whoever has its rank now.
int oriel_reply(oriel_group* group, const oriel_status* to, uint64_t tag, oriel_source data,
                int64_t timeout);
int oriel_reply_async(oriel_group* group, const oriel_status* to, uint64_t tag, oriel_source data,
                      oriel_request* request);
/// These complete only once a receive has matched the message.
int oriel_send_synchronous(oriel_group* group, int destination, uint64_t tag, oriel_source data,
                           int64_t timeout);
int oriel_send_synchronous_async(oriel_group* group, int destination, uint64_t tag,
                                 oriel_source data, oriel_request* request);
/// Receive the earliest message that matches. A longer message fills the buffer, is consumed, and
/// gives ORIEL_TRUNCATED.
int oriel_receive(oriel_group* group, int source, uint64_t tag, oriel_sink buffer,
                  oriel_status* status, int64_t timeout);
int oriel_receive_async(oriel_group* group, int source, uint64_t tag, oriel_sink buffer,
                        oriel_request* request);
/// Waits for the message that a receive would get, describes it, and leaves it in place.
int oriel_probe(oriel_group* group, int source, uint64_t tag, oriel_status* status,
                int64_t timeout);
/// Waits for that message and takes it out of matching. The caller must receive it or free it.
int oriel_matched_probe(oriel_group* group, int source, uint64_t tag, oriel_message** message,
                        oriel_status* status, int64_t timeout);
/// Receives it as `oriel_receive_async` would. Frees `message`, unless this call fails.
int oriel_message_receive_async(oriel_message* message, oriel_sink buffer, oriel_request* request);
/// Discards the message.
void oriel_message_free(oriel_message* message);

// Windows: memory that ranks open to each other. The options are the flags `no_locks`,
// `accumulate_ordering` and `word_atomics`, and the numbers `coalescing_size`, `receive_buffers`
// and `displacement_unit`, as docs/windows.md describes them. A window owns its memory, unless that
// came from `oriel_window_create` or `oriel_window_attach`. One that has outlived its node gives
// ORIEL_WINDOW_FREED.
//
// Making one from a group is one of the group's collectives, and waits for every rank. These errors
// reach all ranks, and the group goes on: ORIEL_BAD_OPTION, ORIEL_OUT_OF_MEMORY, ORIEL_CANNOT_PIN,
// and ORIEL_INVALID_ARGUMENT if their calls differ. The window does not need the group afterwards.
// Once a rank has given up one of a window's fences, exposures or collectives, its later ones give
// ORIEL_GROUP_BROKEN.

/// `size` zero-filled bytes here, page-aligned. Sizes may differ by rank, and be zero.
int oriel_window_allocate(oriel_group* group, size_t size, const char* const* options,
                          oriel_window** window, int64_t timeout);
/// Likewise, but the parts lie end to end in rank order. Gives ORIEL_INVALID_ARGUMENT unless all
/// ranks share memory, as `oriel_group_split_by_host` ensures.
int oriel_window_allocate_shared(oriel_group* group, size_t size, const char* const* options,
                                 oriel_window** window, int64_t timeout);
/// Borrows the memory at `base` until the window is freed.
int oriel_window_create(oriel_group* group, void* base, size_t size, const char* const* options,
                        oriel_window** window, int64_t timeout);
/// Has no memory until `oriel_window_attach` adds some.
int oriel_window_create_dynamic(oriel_group* group, const char* const* options,
                                oriel_window** window, int64_t timeout);
/// A server's window is *named*. It has one part, at rank 0, and nothing about it is collective.
/// Fences, posts, starts, notifications, setting options and `no_locks` give ORIEL_WRONG_FLAVOUR.
enum { ORIEL_CLIENTS_WRITE, ORIEL_CLIENTS_ONLY_READ };
/// `size` zero-filled bytes, which clients may open from now on. Gives ORIEL_INVALID_ARGUMENT
/// unless `server` listens, and `name` is new and 1 to 100 printable ASCII characters.
int oriel_window_serve(oriel_node* server, const char* name, size_t size, int rights,
                       const char* const* options, oriel_window** window);
/// A client's view of that window. Waits for the server. Gives ORIEL_UNKNOWN_NAME, or
/// ORIEL_INVALID_ARGUMENT for a bad name or a node that is no client.
int oriel_window_open(oriel_node* client, const char* name, const char* const* options,
                      oriel_window** window, int64_t timeout);
/// Collective. Ends a fence's epoch, waits until every rank is done with the window, and frees or
/// returns its memory. Any other open epoch gives ORIEL_EPOCH_OPEN, and changes nothing. Nulls
/// `*window` once it is gone, which may be so despite an error.
int oriel_window_free(oriel_window** window, int64_t timeout);

/// Lends this rank's part until the window is freed; null in a dynamic window or at a client. Use
/// it under a lock on this rank, or when some synchronisation has shown that nobody else is at it.
void* oriel_window_local(const oriel_window* window);
/// Lends any rank's part likewise. Gives ORIEL_WRONG_FLAVOUR unless the window is shared.
int oriel_window_shared(oriel_window* window, int rank, void** base);
/// The bytes at `rank`; 0 in a dynamic window.
int oriel_window_size(oriel_window* window, int rank, size_t* size);
/// The bytes from one index to the next at `rank`.
int oriel_window_displacement_unit(oriel_window* window, int rank, size_t* unit);
enum { ORIEL_MAPPED, ORIEL_HARDWARE, ORIEL_SOFTWARE };
/// How this rank reaches `rank`'s part: with loads and stores, by RDMA, or through its engine.
int oriel_window_path(oriel_window* window, int rank, int* path);
/// The value in force, which for a flag is 0 or 1. An unknown name gives ORIEL_BAD_OPTION.
int oriel_window_option(oriel_window* window, const char* name, size_t* value);
/// Collective, and waits for every rank. Treats open epochs as `oriel_window_free` does. A wrong
/// value, or a new `word_atomics` or `displacement_unit`, gives ORIEL_BAD_OPTION on all ranks.
int oriel_window_set_options(oriel_window* window, const char* const* options, int64_t timeout);
/// Borrows the memory until it is detached or the window is freed, and puts it at `index` in this
/// rank's part. Gives ORIEL_ALREADY_ATTACHED if indices or bytes overlap another region's,
/// ORIEL_INVALID_ARGUMENT for a size of 0, or ORIEL_CANNOT_PIN.
int oriel_window_attach(oriel_window* window, size_t index, void* base, size_t size);
/// Returns the region that was attached at `index`, at once, or gives ORIEL_NOT_ATTACHED. This and
/// attaching give ORIEL_WRONG_FLAVOUR unless the window is dynamic, and ORIEL_OUT_OF_RANGE past
/// 2^64 bytes.
int oriel_window_detach(oriel_window* window, size_t index);
/// Applies what has arrived and orders it with this thread's loads and stores of the window's
/// memory. Call it in a loop that watches that memory.
int oriel_window_sync(oriel_window* window);

// Epochs are the window's state, as in MPI, and serve all threads. A rank accesses a window under
// locks on single ranks, or `lock_all`, or `start`, or fences; beginning one of these during
// another gives ORIEL_EPOCH_OPEN. A fence's epoch stands in the way only once it has had an
// operation. Do not end an epoch while another thread is operating in it.
//
// A call that fails to begin an epoch leaves none. The flushes, fences, unlocks and
// `oriel_complete` return the buffers of the operations that they cover, even if they fail, and
// give those operations' errors. A promise that a call does not take gives ORIEL_INVALID_ARGUMENT.

/// ORIEL_REPAIR is exclusive, and granted in spite of ORIEL_OWNER_DIED, which its unlock clears.
enum { ORIEL_SHARED, ORIEL_EXCLUSIVE, ORIEL_REPAIR };
enum { ORIEL_ON_FIRST_USE, ORIEL_IN_RANK_ORDER };
/// Promises. Combine them with `|`, or pass 0.
enum {
  /// No conflicting lock is held or asked for; or the matching post has returned.
  ORIEL_NO_CHECK = 1,
  /// This rank has not written its part since the last synchronisation.
  ORIEL_NO_STORE = 2,
  /// Nobody will write this rank's part before the next one.
  ORIEL_NO_PUT = 4,
  /// The fence completes no operations. All ranks promise this, or none.
  ORIEL_NO_PRECEDE = 8,
  /// No operations follow the fence. All ranks promise this, or none.
  ORIEL_NO_SUCCEED = 16
};

/// Waits for this thread's earlier locks, but for the grant only on this rank, in a shared window
/// and for ORIEL_REPAIR; elsewhere a flush proves it. Takes ORIEL_NO_CHECK, except to repair. Gives
/// ORIEL_LOCKS_DISABLED, ORIEL_EPOCH_OPEN for a second, or the operations' errors.
int oriel_lock(oriel_window* window, int rank, int mode, unsigned promises, int64_t timeout);
/// Waits until everything is complete at `rank`, and releases the lock even if that fails. Gives
/// ORIEL_NOT_LOCKED if there is none.
int oriel_unlock(oriel_window* window, int rank, int64_t timeout);
/// A shared lock on every rank. It waits for all the grants under ORIEL_IN_RANK_ORDER and in a
/// shared window, and otherwise takes each on first use. Promises and errors are `oriel_lock`'s.
int oriel_lock_all(oriel_window* window, int acquire, unsigned promises, int64_t timeout);
/// As `oriel_unlock`, for every rank that the epoch has touched.
int oriel_unlock_all(oriel_window* window, int64_t timeout);
/// Collective. Waits until all ranks' earlier operations are complete, and begins the next epoch
/// unless ORIEL_NO_SUCCEED is promised. Takes every promise but ORIEL_NO_CHECK.
int oriel_fence(oriel_window* window, unsigned promises, int64_t timeout);
/// Opens an epoch on `targets`, each of which answers with a post; its first operation waits for
/// that. Takes ORIEL_NO_CHECK. A rank named twice gives ORIEL_INVALID_ARGUMENT.
int oriel_start(oriel_window* window, const int* targets, size_t count, unsigned promises);
/// Waits for every target's post, completes all operations and lets the targets' waits return. The
/// epoch ends even if that fails. Gives ORIEL_NO_EPOCH without a start.
int oriel_complete(oriel_window* window, int64_t timeout);
/// Opens this rank's part to `origins`, beside any other epoch. Takes ORIEL_NO_STORE, ORIEL_NO_PUT,
/// and ORIEL_NO_CHECK if their starts do. A second gives ORIEL_EPOCH_OPEN, and a rank named twice
/// ORIEL_INVALID_ARGUMENT.
int oriel_post(oriel_window* window, const int* origins, size_t count, unsigned promises);
/// Waits until every origin has completed. The exposure ends even if that fails. Gives
/// ORIEL_NO_EPOCH without a post.
int oriel_wait_exposure(oriel_window* window, int64_t timeout);
/// Likewise, but at the timeout returns ORIEL_WOULD_BLOCK, and the exposure goes on.
int oriel_test_exposure(oriel_window* window, int64_t timeout);
/// Waits until the lock is held and every earlier operation is complete at `rank`, which may be
/// ORIEL_EVERY_RANK. Gives ORIEL_NO_EPOCH unless an epoch covers it.
int oriel_flush(oriel_window* window, int rank, int64_t timeout);
/// Likewise, but waits only until the buffers are free and every read has its result.
int oriel_flush_local(oriel_window* window, int rank, int64_t timeout);

// Operations. The plain ones are done with their buffers on return, and reads have their result.
// The `_async` ones borrow them until a flush, the epoch's end or, if `request` is not null, until
// that is empty. All wait for room when the target is behind, and may wait for its lock or its
// post. A write is sure to have arrived only after `oriel_flush` or the epoch's end. Atomics are
// atomic for each element, and one epoch's reach a target in order. Once a write's buffer is free,
// the epoch's later operations on that target see it. Nothing else is ordered.
//
// These errors change nothing:
//
// - ORIEL_NO_EPOCH unless an epoch covers the rank, and ORIEL_OUT_OF_RANGE past its part's end.
// - ORIEL_INVALID_ARGUMENT if the sides differ in size, or an atomic's place cuts elements apart.
// - ORIEL_UNSUPPORTED_REDUCTION for one that the type lacks.
// - ORIEL_NOT_ATTACHED, from the call that completes an access that no region holds, nor (except
//   on the hardware path) a run of regions that adjoin.
//
// The others may come only from a later call: ORIEL_TIMED_OUT, a peer error, ORIEL_WINDOW_FREED if
// the target has closed its part, ORIEL_OWNER_DIED if a rank was lost with its exclusive lock,
// ORIEL_READ_ONLY for a client's write or exclusive lock, ORIEL_OUT_OF_MEMORY, and after a start
// ORIEL_GROUP_BROKEN. All buffers borrowed for that target are then free: accepted writes still
// complete, whole, and reads are dropped, so after such a loss the flushes fail too.

/// Write at `place`. Neither waits to hear that the values have arrived.
int oriel_put(oriel_window* window, oriel_place place, oriel_source values, int64_t timeout);
int oriel_put_async(oriel_window* window, oriel_place place, oriel_source values,
                    oriel_request* request, int64_t timeout);
/// Read from `place`. The plain one waits for the values.
int oriel_get(oriel_window* window, oriel_place place, oriel_sink values, int64_t timeout);
int oriel_get_async(oriel_window* window, oriel_place place, oriel_sink values,
                    oriel_request* request, int64_t timeout);
/// Combine the elements at `place` with the operands. Neither waits to hear that it is done.
int oriel_accumulate(oriel_window* window, oriel_place place, oriel_source operands, int type,
                     int reduction, int64_t timeout);
int oriel_accumulate_async(oriel_window* window, oriel_place place, oriel_source operands, int type,
                           int reduction, oriel_request* request, int64_t timeout);
/// Accumulate, and fetch what the elements held before; the plain one waits for that. With one
/// element, this is fetch-and-op. ORIEL_NO_OP ignores `operands`.
int oriel_get_accumulate(oriel_window* window, oriel_place place, oriel_source operands,
                         oriel_sink before, int type, int reduction, int64_t timeout);
int oriel_get_accumulate_async(oriel_window* window, oriel_place place, oriel_source operands,
                               oriel_sink before, int type, int reduction, oriel_request* request,
                               int64_t timeout);
/// Stores `desired` if the element equals `expected`, and waits for what it held before. Gives
/// ORIEL_UNSUPPORTED_REDUCTION unless `type` is an integer or ORIEL_BOOL, and
/// ORIEL_INVALID_ARGUMENT for a place with a layout.
int oriel_compare_swap(oriel_window* window, oriel_place place, const void* expected,
                       const void* desired, void* before, int type, int64_t timeout);
/// Likewise, but does not wait for the result. Borrows `before` only.
int oriel_compare_swap_async(oriel_window* window, oriel_place place, const void* expected,
                             const void* desired, void* before, int type, oriel_request* request,
                             int64_t timeout);

/// A plain put, then a notification that the target gets only once the values are in its memory.
/// Waits until both have left, which may take a flush. ORIEL_ANY_TAG gives ORIEL_INVALID_ARGUMENT.
int oriel_put_notify(oriel_window* window, oriel_place place, oriel_source values, uint64_t tag,
                     int64_t timeout);
/// Waits for the earliest notification that matches, and takes it as a receive takes a message,
/// wildcards included. It needs no epoch. The values are then in this rank's memory.
int oriel_wait_notification(oriel_window* window, int source, uint64_t tag, oriel_status* status,
                            int64_t timeout);
/// Likewise, but the caller waits for the request, which borrows nothing.
int oriel_notification_request(oriel_window* window, int source, uint64_t tag,
                               oriel_request* request);

// A contiguous put or get on a mapped part, and its flush, need no call. So these six functions are
// macros too, which evaluate each argument once and call the library when they must.

ORIEL_INLINE bool oriel_try_inline_put(oriel_window* window, oriel_place place,
                                       oriel_source values) {
  return place.layout == NULL && values.layout == NULL &&
         oriel_detail_put(window, oriel_detail_first_int(&place), place.index, values.base,
                          values.size);
}
ORIEL_INLINE bool oriel_try_inline_get(oriel_window* window, oriel_place place, oriel_sink values) {
  return place.layout == NULL && values.layout == NULL &&
         oriel_detail_get(window, oriel_detail_first_int(&place), place.index, values.base,
                          values.size);
}

// The call takes copies that are made only then, so that the inline case stores no struct.
ORIEL_INLINE oriel_place oriel_inline_place(oriel_place place) {
  oriel_place copy = oriel_at(oriel_detail_first_int(&place), place.index);
  copy.layout = place.layout;
  return copy;
}
ORIEL_INLINE oriel_source oriel_inline_source(oriel_source values) {
  oriel_source copy = oriel_from(values.base, values.size);
  copy.layout = values.layout;
  return copy;
}
ORIEL_INLINE oriel_sink oriel_inline_sink(oriel_sink values) {
  oriel_sink copy = oriel_into(values.base, values.size);
  copy.layout = values.layout;
  return copy;
}

ORIEL_INLINE int oriel_inline_put(oriel_window* window, oriel_place place, oriel_source values,
                                  int64_t timeout) {
  if (oriel_try_inline_put(window, place, values)) return ORIEL_OK;
  return oriel_put(window, oriel_inline_place(place), oriel_inline_source(values), timeout);
}
ORIEL_INLINE int oriel_inline_put_async(oriel_window* window, oriel_place place,
                                        oriel_source values, oriel_request* request,
                                        int64_t timeout) {
  if (request == NULL && oriel_try_inline_put(window, place, values)) return ORIEL_OK;
  return oriel_put_async(window, oriel_inline_place(place), oriel_inline_source(values), request,
                         timeout);
}
ORIEL_INLINE int oriel_inline_get(oriel_window* window, oriel_place place, oriel_sink values,
                                  int64_t timeout) {
  if (oriel_try_inline_get(window, place, values)) return ORIEL_OK;
  return oriel_get(window, oriel_inline_place(place), oriel_inline_sink(values), timeout);
}
ORIEL_INLINE int oriel_inline_get_async(oriel_window* window, oriel_place place, oriel_sink values,
                                        oriel_request* request, int64_t timeout) {
  if (request == NULL && place.layout == NULL && values.layout == NULL) {
    if (oriel_try_inline_get(window, place, values)) return ORIEL_OK;
    return oriel_detail_start_get(window, oriel_detail_first_int(&place), place.index, values.base,
                                  values.size, timeout);
  }
  return oriel_get_async(window, oriel_inline_place(place), oriel_inline_sink(values), request,
                         timeout);
}
ORIEL_INLINE int oriel_inline_flush(oriel_window* window, int rank, int64_t timeout) {
  if (oriel_detail_flush(window, rank, true)) return ORIEL_OK;
  return oriel_flush(window, rank, timeout);
}
ORIEL_INLINE int oriel_inline_flush_local(oriel_window* window, int rank, int64_t timeout) {
  if (oriel_detail_flush(window, rank, false)) return ORIEL_OK;
  return oriel_flush_local(window, rank, timeout);
}

#define oriel_put(...) oriel_inline_put(__VA_ARGS__)
#define oriel_put_async(...) oriel_inline_put_async(__VA_ARGS__)
#define oriel_get(...) oriel_inline_get(__VA_ARGS__)
#define oriel_get_async(...) oriel_inline_get_async(__VA_ARGS__)
#define oriel_flush(...) oriel_inline_flush(__VA_ARGS__)
#define oriel_flush_local(...) oriel_inline_flush_local(__VA_ARGS__)

// NOLINTEND(readability-identifier-naming, modernize-use-nullptr)
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
