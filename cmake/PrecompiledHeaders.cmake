# Without these, a build spends much of its time on the same headers. .ci/tidy does without them, and so
# notices a missing #include.
set(KILN_HEADERS_EVERYWHERE
  <algorithm> <chrono> <filesystem> <functional> <future> <map> <set> <thread> <proto/local.pb.h>)

target_precompile_headers(kiln_common PRIVATE ${KILN_HEADERS_EVERYWHERE})
target_precompile_headers(kiln REUSE_FROM kiln_common)

target_precompile_headers(kiln_reapi PRIVATE
  ${KILN_HEADERS_EVERYWHERE} <fmt/format.h> <grpcpp/grpcpp.h> <proto/reapi/remote_execution.grpc.pb.h>)
foreach(target kiln_daemon kiln_executor kiln_web kiln_worker kilnd unit_tests)
  if(TARGET ${target})
    target_precompile_headers(${target} REUSE_FROM kiln_reapi)
  endif()
endforeach()
