// Oriel's C API. Each call does what the C++ call of the same name does, and notes only what
// differs. Throughout:
//
// - A call that can fail returns ORIEL_OK or an error, and `oriel_last_error` then has the details.
// - Sizes, offsets and strides are in bytes.
// - `timeout` is in nanoseconds. 0 or less looks once, and ORIEL_FOREVER never gives up.
// - `options` is null, or a list of "name=value" strings that ends with a null.
// - A `status` may be null. It is written only on success, and for ORIEL_TRUNCATED.
// - Any thread may call anything. Free all that came from a node before the node.
#ifndef ORIEL_ORIEL_H
#define ORIEL_ORIEL_H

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
  ORIEL_NOT_RECOVERABLE
};

/// An error's cause and its usual remedy. The text lasts for ever.
const char* oriel_error_text(int error);
/// What went wrong in this thread's latest failed call. Its next failure replaces the text.
const char* oriel_last_error(void);
const char* oriel_version(void);

// Element types and reductions.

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
  ORIEL_LOCATED_LONG_DOUBLE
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

// Layouts. No call borrows one, so it may be freed as soon as the call returns.

typedef struct oriel_block {
  size_t offset;
  size_t length;
} oriel_block;

int oriel_layout_strided(size_t count, size_t length, size_t stride, oriel_layout** layout);
int oriel_layout_indexed(const oriel_block* blocks, size_t count, oriel_layout** layout);
int oriel_layout_repeated(const oriel_layout* inner, size_t count, size_t stride,
                          oriel_layout** layout);
size_t oriel_layout_size(const oriel_layout* layout);
size_t oriel_layout_extent(const oriel_layout* layout);
void oriel_layout_free(oriel_layout* layout);

// How a call names memory. Where `layout` is not null, only the parts that it covers count.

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

static inline oriel_source oriel_from(const void* base, size_t size) {
  const oriel_source source = {base, size, NULL};
  return source;
}
static inline oriel_sink oriel_into(void* base, size_t size) {
  const oriel_sink sink = {base, size, NULL};
  return sink;
}
static inline oriel_place oriel_at(int rank, size_t index) {
  const oriel_place place = {rank, index, NULL};
  return place;
}

// The node.

/// Joins the job. The options are the fields of `oriel::Options` and `oriel::WindowOptions`, with
/// `_ms` after the two timeouts' names, and without `displacement_unit`.
int oriel_node_create(const char* const* options, oriel_node** node);
/// Another library's ranks, such as an MPI communicator's, as `Options::gather` and
/// `Options::while_waiting` describe them. `gather` returns 0 on success. `while_waiting` may be
/// null, and gets `context` for as long as the node lasts.
typedef struct oriel_host {
  int rank;
  int size;
  int (*gather)(void* context, const void* mine, size_t size, void* all);
  void (*while_waiting)(void* context);
  void* context;
} oriel_host;
/// Makes a job of those ranks. A `gather` that fails gives ORIEL_PEER_UNREACHABLE.
int oriel_node_create_hosted(const oriel_host* host, const char* const* options, oriel_node** node);
/// A null `address` means `ORIEL_LISTEN`.
int oriel_node_listen(const char* address, const char* const* options, oriel_node** node);
int oriel_node_connect(const char* address, const char* const* options, oriel_node** node);
/// Waits for the other ranks, and leaves the job whatever it returns. After ORIEL_TIMED_OUT they
/// get ORIEL_PEER_LOST. ORIEL_WINDOWS_LEFT means that some windows were not freed.
int oriel_node_free(oriel_node* node, int64_t timeout);
/// The node keeps it: freeing it does nothing.
oriel_group* oriel_node_world(oriel_node* node);
bool oriel_node_poll(oriel_node* node);
/// `*state` is null if there is no checkpoint. Otherwise the caller owns it, and ends it with
/// `free`.
int oriel_node_restore(oriel_node* node, void** state, size_t* size);
int oriel_node_checkpoint(oriel_node* node, const void* state, size_t size);
/// Pins memory for the wire's device. Free the result before the memory, and before the node.
int oriel_register_memory(oriel_node* node, void* base, size_t size, oriel_registration** made);
void oriel_registration_free(oriel_registration* registration);
/// The memory may outlive the node.
int oriel_allocate(oriel_node* node, size_t size, oriel_allocation** made);
void* oriel_allocation_base(const oriel_allocation* allocation);
void oriel_allocation_free(oriel_allocation* allocation);

// Groups and their collectives.

int oriel_group_rank(const oriel_group* group);
int oriel_group_size(const oriel_group* group);
int oriel_group_job_rank(const oriel_group* group, int rank, int* job_rank);
int oriel_group_duplicate(oriel_group* group, oriel_group** made, int64_t timeout);
int oriel_group_split(oriel_group* group, int colour, int key, oriel_group** made, int64_t timeout);
int oriel_group_split_by_host(oriel_group* group, oriel_group** made, int64_t timeout);
/// The host's ranks, which are some of the node's. No other rank takes part.
int oriel_group_create_hosted(oriel_node* node, const oriel_host* host, oriel_group** made);
void oriel_group_free(oriel_group* group);

int oriel_barrier(oriel_group* group, int64_t timeout);
int oriel_broadcast(oriel_group* group, int root, void* data, size_t size, int64_t timeout);
/// `all` has room for `size` bytes from each rank.
int oriel_allgather(oriel_group* group, const void* mine, size_t size, void* all, int64_t timeout);
int oriel_allreduce(oriel_group* group, void* values, size_t size, int type, int reduction,
                    int64_t timeout);

// Requests.

typedef struct oriel_status {
  int source;
  uint64_t tag;
  size_t bytes;  ///< As sent.
} oriel_status;

/// An operation that borrows its buffer. All zeros is an empty request, which a call that fails to
/// start one leaves too. It may be moved by copying, if only one of the copies is used again.
typedef struct oriel_request {
  void* opaque[2];
} oriel_request;

// A wait that times out gives its unfinished requests up. A test returns ORIEL_WOULD_BLOCK instead,
// and they go on. A request that has been reported, or has failed, is empty. The `_any` calls
// give the `index` of one that has failed too.

int oriel_wait(oriel_request* request, oriel_status* status, int64_t timeout);
int oriel_test(oriel_request* request, oriel_status* status, int64_t timeout);
int oriel_wait_any(oriel_request* requests, size_t count, size_t* index, oriel_status* status,
                   int64_t timeout);
int oriel_test_any(oriel_request* requests, size_t count, size_t* index, oriel_status* status,
                   int64_t timeout);
int oriel_wait_all(oriel_request* requests, size_t count, oriel_status* statuses, int64_t timeout);
int oriel_test_all(oriel_request* requests, size_t count, oriel_status* statuses, int64_t timeout);
bool oriel_request_active(const oriel_request* request);
bool oriel_request_cancel(oriel_request* request);
/// Gives the request up, and leaves it empty.
void oriel_request_free(oriel_request* request);

// The completion queue.

typedef struct oriel_completed {
  uint64_t context;
  oriel_status status;  ///< Also written for ORIEL_TRUNCATED.
  int error;
} oriel_completed;

int oriel_queue_create(oriel_node* node, oriel_queue** queue);
int oriel_queue_add(oriel_queue* queue, oriel_request* request, uint64_t context);
/// Reports up to `room` requests. At the timeout it succeeds, with a `count` of 0.
int oriel_queue_wait(oriel_queue* queue, oriel_completed* completed, size_t room, size_t* count,
                     int64_t timeout);
bool oriel_queue_cancel(oriel_queue* queue, uint64_t context);
int oriel_queue_descriptor(oriel_queue* queue, int* descriptor);
void oriel_queue_free(oriel_queue* queue);

// Messages.

int oriel_send(oriel_group* group, int destination, uint64_t tag, oriel_source data,
               int64_t timeout);
int oriel_send_async(oriel_group* group, int destination, uint64_t tag, oriel_source data,
                     oriel_request* request);
int oriel_send_synchronous(oriel_group* group, int destination, uint64_t tag, oriel_source data,
                           int64_t timeout);
int oriel_send_synchronous_async(oriel_group* group, int destination, uint64_t tag,
                                 oriel_source data, oriel_request* request);
int oriel_receive(oriel_group* group, int source, uint64_t tag, oriel_sink buffer,
                  oriel_status* status, int64_t timeout);
int oriel_receive_async(oriel_group* group, int source, uint64_t tag, oriel_sink buffer,
                        oriel_request* request);
int oriel_probe(oriel_group* group, int source, uint64_t tag, oriel_status* status,
                int64_t timeout);
int oriel_matched_probe(oriel_group* group, int source, uint64_t tag, oriel_message** message,
                        oriel_status* status, int64_t timeout);
/// Frees `message`, unless it fails.
int oriel_message_receive_async(oriel_message* message, oriel_sink buffer, oriel_request* request);
/// Discards the message.
void oriel_message_free(oriel_message* message);

// Windows. The options are the fields of `oriel::WindowOptions`; a flag is `on` or `off`.

int oriel_window_allocate(oriel_group* group, size_t size, const char* const* options,
                          oriel_window** window, int64_t timeout);
int oriel_window_allocate_shared(oriel_group* group, size_t size, const char* const* options,
                                 oriel_window** window, int64_t timeout);
int oriel_window_create(oriel_group* group, void* base, size_t size, const char* const* options,
                        oriel_window** window, int64_t timeout);
int oriel_window_create_dynamic(oriel_group* group, const char* const* options,
                                oriel_window** window, int64_t timeout);
enum { ORIEL_CLIENTS_WRITE, ORIEL_CLIENTS_ONLY_READ };
int oriel_window_serve(oriel_node* server, const char* name, size_t size, int rights,
                       const char* const* options, oriel_window** window);
int oriel_window_open(oriel_node* client, const char* name, const char* const* options,
                      oriel_window** window, int64_t timeout);
/// Ends a fence's epoch first. Nulls `*window` once it is gone, which may be so despite an error.
int oriel_window_free(oriel_window** window, int64_t timeout);

/// This rank's part.
void* oriel_window_local(const oriel_window* window);
int oriel_window_shared(oriel_window* window, int rank, void** base);
int oriel_window_size(oriel_window* window, int rank, size_t* size);
int oriel_window_displacement_unit(oriel_window* window, int rank, size_t* unit);
enum { ORIEL_MAPPED, ORIEL_HARDWARE, ORIEL_SOFTWARE };
int oriel_window_path(oriel_window* window, int rank, int* path);
/// The value in force, which for a flag is 0 or 1.
int oriel_window_option(oriel_window* window, const char* name, size_t* value);
/// Ends a fence's epoch first.
int oriel_window_set_options(oriel_window* window, const char* const* options, int64_t timeout);
int oriel_window_attach(oriel_window* window, size_t index, void* base, size_t size);
int oriel_window_detach(oriel_window* window, size_t index);
int oriel_window_sync(oriel_window* window);

// Epochs are the window's state, as in MPI, and serve all threads. A rank accesses a window under
// locks on single ranks, or `lock_all`, or `start`, or fences; beginning one of these during
// another gives ORIEL_EPOCH_OPEN. A fence's epoch stands in the way only once it has had an
// operation.

enum { ORIEL_SHARED, ORIEL_EXCLUSIVE, ORIEL_REPAIR };
enum { ORIEL_ON_FIRST_USE, ORIEL_IN_RANK_ORDER };
/// Promises. Combine them with `|`, or pass 0.
enum {
  ORIEL_NO_CHECK = 1,
  ORIEL_NO_STORE = 2,
  ORIEL_NO_PUT = 4,
  ORIEL_NO_PRECEDE = 8,
  ORIEL_NO_SUCCEED = 16
};

int oriel_lock(oriel_window* window, int rank, int mode, unsigned promises, int64_t timeout);
int oriel_unlock(oriel_window* window, int rank, int64_t timeout);
int oriel_lock_all(oriel_window* window, int acquire, unsigned promises, int64_t timeout);
int oriel_unlock_all(oriel_window* window, int64_t timeout);
int oriel_fence(oriel_window* window, unsigned promises, int64_t timeout);
int oriel_start(oriel_window* window, const int* targets, size_t count, unsigned promises);
int oriel_complete(oriel_window* window, int64_t timeout);
int oriel_post(oriel_window* window, const int* origins, size_t count, unsigned promises);
int oriel_wait_exposure(oriel_window* window, int64_t timeout);
/// Returns ORIEL_WOULD_BLOCK if the exposure goes on.
int oriel_test_exposure(oriel_window* window, int64_t timeout);
/// These two also take ORIEL_EVERY_RANK.
int oriel_flush(oriel_window* window, int rank, int64_t timeout);
int oriel_flush_local(oriel_window* window, int rank, int64_t timeout);

// Operations. The plain ones are done with their buffers on return. The `_async` ones borrow them
// until a flush, the epoch's end or, if `request` is not null, its completion.

int oriel_put(oriel_window* window, oriel_place place, oriel_source values, int64_t timeout);
int oriel_put_async(oriel_window* window, oriel_place place, oriel_source values,
                    oriel_request* request, int64_t timeout);
int oriel_get(oriel_window* window, oriel_place place, oriel_sink values, int64_t timeout);
int oriel_get_async(oriel_window* window, oriel_place place, oriel_sink values,
                    oriel_request* request, int64_t timeout);
int oriel_accumulate(oriel_window* window, oriel_place place, oriel_source operands, int type,
                     int reduction, int64_t timeout);
int oriel_accumulate_async(oriel_window* window, oriel_place place, oriel_source operands, int type,
                           int reduction, oriel_request* request, int64_t timeout);
/// With one element, this is fetch-and-op. ORIEL_NO_OP ignores `operands`.
int oriel_get_accumulate(oriel_window* window, oriel_place place, oriel_source operands,
                         oriel_sink before, int type, int reduction, int64_t timeout);
int oriel_get_accumulate_async(oriel_window* window, oriel_place place, oriel_source operands,
                               oriel_sink before, int type, int reduction, oriel_request* request,
                               int64_t timeout);
/// One integer, at a place with no layout.
int oriel_compare_swap(oriel_window* window, oriel_place place, const void* expected,
                       const void* desired, void* before, int type, int64_t timeout);
/// Borrows `before` only.
int oriel_compare_swap_async(oriel_window* window, oriel_place place, const void* expected,
                             const void* desired, void* before, int type, oriel_request* request,
                             int64_t timeout);

int oriel_put_notify(oriel_window* window, oriel_place place, oriel_source values, uint64_t tag,
                     int64_t timeout);
int oriel_wait_notification(oriel_window* window, int source, uint64_t tag, oriel_status* status,
                            int64_t timeout);
int oriel_notification_request(oriel_window* window, int source, uint64_t tag,
                               oriel_request* request);

// NOLINTEND(readability-identifier-naming, modernize-use-nullptr)
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
