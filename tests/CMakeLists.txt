find_package(GTest CONFIG REQUIRED)

# A program of the tests under these folders.
function(add_tests target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADERS" "FOLDERS;LIBRARIES")
  list(TRANSFORM arg_FOLDERS APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${arg_FOLDERS})
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  target_precompile_headers(${target} REUSE_FROM ${arg_HEADERS})
endfunction()

add_tests(client_tests FOLDERS unit/client unit/common HEADERS plain_headers LIBRARIES kiln_client_app)
add_tests(daemon_tests FOLDERS unit/daemon HEADERS rpc_headers LIBRARIES kiln_daemon_server)
target_compile_definitions(daemon_tests PRIVATE KILN_PLANS="${CMAKE_CURRENT_SOURCE_DIR}/unit/plans")
add_tests(worker_tests FOLDERS unit/worker HEADERS rpc_headers LIBRARIES kiln_daemon_worker_app)
add_tests(object_store_contract FOLDERS contract HEADERS rpc_headers LIBRARIES kiln_daemon_remote_backends)
add_executable(without_seccomp system/support/without_seccomp.cpp)
add_custom_target(test_programs)
add_dependencies(test_programs client_tests daemon_tests worker_tests object_store_contract without_seccomp)

# Only so that clang-tidy finds their flags. fuzz/run.sh builds them.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_link_libraries(fuzz_targets PRIVATE kiln_daemon_server)

add_subdirectory(sanitizers EXCLUDE_FROM_ALL)

add_executable(fill_cache bench/fill_cache.cpp)
target_link_libraries(fill_cache PRIVATE kiln_common_protocol)
set_target_properties(client_tests fill_cache PROPERTIES PROTOBUF_RUNTIME ${PROTOBUF_LITE_ARCHIVE})

add_executable(server_load bench/server_load.cpp)
target_link_libraries(server_load PRIVATE kiln_daemon_reapi)
