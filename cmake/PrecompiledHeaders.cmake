# Without these, a build spends much of its time on the same headers. None of kiln's own headers or messages is
# among them, so a change to one rebuilds only its users. .ci/tidy does without them, and so notices a missing
# #include.
set(KILN_HEADERS_EVERYWHERE
  <algorithm> <chrono> <filesystem> <functional> <future> <map> <set> <thread>
  <google/protobuf/generated_message_util.h> <google/protobuf/map.h> <google/protobuf/repeated_field.h>)

file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(plain_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(plain_headers PRIVATE kiln_proto Threads::Threads)
target_precompile_headers(plain_headers PRIVATE ${KILN_HEADERS_EVERYWHERE})

add_library(rpc_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(rpc_headers PRIVATE kiln_reapi_proto fmt::fmt Threads::Threads)
target_precompile_headers(rpc_headers PRIVATE
  ${KILN_HEADERS_EVERYWHERE} <fmt/format.h> <grpcpp/grpcpp.h> <proto/reapi/remote_execution.grpc.pb.h>)
