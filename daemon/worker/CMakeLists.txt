add_library(kiln_executor STATIC
  action_inputs.cpp
  action_root_linux.cpp
  blob_fetcher.cpp
  checked_command.cpp
  disk_cache.cpp
  executor.cpp
  failure.cpp
  outputs_posix.cpp
  process_census_linux.cpp
  sandbox_linux.cpp
  slots.cpp
  startup.cpp
  stop_signals_posix.cpp
  toolchain_search.cpp
  toolchains.cpp
  tree_walk_posix.cpp
  watch.cpp
  workspaces.cpp)
target_link_libraries(kiln_executor PUBLIC kiln_reapi)

add_library(kiln_worker STATIC
  command_line.cpp
  listen/access.cpp
  listen/address_posix.cpp
  listen/byte_stream_service.cpp
  listen/cache_services.cpp
  listen/credentials.cpp
  listen/execution_services.cpp
  listen/operations.cpp
  listen/results.cpp
  listen/server.cpp
  listen/services.cpp
  worker_posix.cpp)
target_link_libraries(kiln_worker PRIVATE kiln_executor CLI11::CLI11 OpenSSL::Crypto)
add_subdirectory(bot)
