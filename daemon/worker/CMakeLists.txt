add_library(kiln_executor STATIC
  action_inputs.cpp
  activity.cpp
  blob_fetcher.cpp
  checked_command.cpp
  disk_cache.cpp
  executor.cpp
  failure.cpp
  outputs.cpp
  resource_name.cpp
  slots.cpp
  startup.cpp
  stored_message.cpp
  toolchain_search.cpp
  toolchains.cpp
  watch.cpp
  windows_names.cpp
  workspaces.cpp)
target_link_libraries(kiln_executor PUBLIC kiln_reapi)

add_library(kiln_worker STATIC
  command_line.cpp
  listen/access.cpp
  listen/address.cpp
  listen/byte_stream_service.cpp
  listen/cache_services.cpp
  listen/call_queue.cpp
  listen/credentials.cpp
  listen/execution_services.cpp
  listen/operation_stream.cpp
  listen/operations.cpp
  listen/results.cpp
  listen/server.cpp
  listen/services.cpp
  status.cpp
  worker.cpp
  worker_site.cpp)
target_link_libraries(kiln_worker PRIVATE kiln_executor kiln_status_proto kiln_web CLI11::CLI11 OpenSSL::Crypto)
add_subdirectory(bot)

if(WIN32)
  target_sources(kiln_executor PRIVATE
    action_root_windows.cpp
    host_windows.cpp
    sandbox_windows.cpp
    startup_windows.cpp
    stop_signals_windows.cpp
    toolchain_search_windows.cpp
    tree_walk_windows.cpp)
  target_link_libraries(kiln_executor PRIVATE advapi32 ntdll)
  target_link_libraries(kiln_worker PRIVATE ws2_32)
else()
  target_sources(kiln_executor PRIVATE
    action_root_linux.cpp
    host_linux.cpp
    process_census_linux.cpp
    sandbox_linux.cpp
    startup_linux.cpp
    stop_signals_posix.cpp
    toolchain_search_linux.cpp
    tree_walk_posix.cpp)
endif()
