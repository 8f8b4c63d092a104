// Shows TSan that an operation is started before its tag comes out of a completion queue, which gRPC ensures
// with uninstrumented atomics. Each tag orders only its own operation, so other races still show.

#include <dlfcn.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>

#define ORIGINAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static const auto start = ORIGINAL(grpc_call_start_batch);
  __tsan_release(tag);
  return start(call, ops, nops, tag, reserved);
}

grpc_call_error grpc_server_request_registered_call(
    grpc_server* server, void* registered_method, grpc_call** call, gpr_timespec* deadline,
    grpc_metadata_array* request_metadata, grpc_byte_buffer** optional_payload,
    grpc_completion_queue* cq_bound_to_call, grpc_completion_queue* cq_for_notification, void* tag_new) {
  static const auto request = ORIGINAL(grpc_server_request_registered_call);
  __tsan_release(tag_new);
  return request(server, registered_method, call, deadline, request_metadata, optional_payload,
                 cq_bound_to_call, cq_for_notification, tag_new);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline, void* reserved) {
  static const auto next = ORIGINAL(grpc_completion_queue_next);
  const grpc_event event = next(cq, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(event.tag);
  return event;
}
