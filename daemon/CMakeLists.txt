add_subdirectory(reapi)
add_subdirectory(web)
add_subdirectory(worker)

add_library(kiln_daemon STATIC
  compilers/cl.cpp
  compilers/cl_halves.cpp
  compilers/cl_options.cpp
  compilers/coff.cpp
  compilers/gnu.cpp
  compilers/gnu_options.cpp
  compilers/header_listing.cpp
  compilers/nvcc.cpp
  compilers/nvcc_cutoff.cpp
  compilers/nvcc_options.cpp
  compilers/nvcc_plan.cpp
  compilers/nvcc_plan_text.cpp
  compilers/parse.cpp
  compilers/remote_commands.cpp
  compilers/side_outputs.cpp
  compilers/variables.cpp
  compilers/windows_plan_text.cpp
  inputs/checkout_ties.cpp
  inputs/file_digests.cpp
  inputs/header_links.cpp
  inputs/header_search.cpp
  inputs/include_scan.cpp
  inputs/inferred_trace.cpp
  inputs/input_checker.cpp
  inputs/input_recorder.cpp
  inputs/loader_cache.cpp
  inputs/named_files.cpp
  inputs/nvcc_wrapper.cpp
  inputs/path_facts.cpp
  inputs/source_scan.cpp
  inputs/surroundings.cpp
  inputs/trace_review.cpp
  inputs/twins.cpp
  inspector.cpp
  model/reason.cpp
  pipeline/command_key.cpp
  pipeline/costs.cpp
  pipeline/dependencies.cpp
  pipeline/entry_writer.cpp
  pipeline/events.cpp
  pipeline/invocation_of.cpp
  pipeline/last_compiles.cpp
  pipeline/pipeline.cpp
  pipeline/result_keeper.cpp
  pipeline/scheduler.cpp
  remote/action_builder.cpp
  remote/dispatcher.cpp
  remote/entry_review.cpp
  remote/execution.cpp
  remote/farm.cpp
  remote/farm_desk.cpp
  remote/farms.cpp
  remote/file_hashes.cpp
  remote/reapi_server.cpp
  remote/remote_run.cpp
  remote/s3_bucket.cpp
  remote/s3_client.cpp
  remote/shared_entries.cpp
  remote/tool_needs.cpp
  remote/tree_builder.cpp
  remote/upload_queue.cpp
  remote/view.cpp
  report/builds.cpp
  report/changes.cpp
  report/chrome_trace.cpp
  report/chronicle.cpp
  report/explanation.cpp
  report/journal.cpp
  report/plan_view.cpp
  report/remedies.cpp
  report/statistics.cpp
  report/summary.cpp
  report/wording.cpp
  server.cpp
  service.cpp
  store/blob_store.cpp
  store/index.cpp
  store/layout.cpp
  store/store.cpp
  store/upkeep.cpp)
if(WIN32)
  target_sources(kiln_daemon PRIVATE
    inputs/file_watcher_windows.cpp
    inputs/machine_windows.cpp
    listener_windows.cpp
    remote/tool_action.cpp
    remote/tool_run_windows.cpp)
  target_link_libraries(kiln_daemon PRIVATE ws2_32 mswsock)
else()
  target_sources(kiln_daemon PRIVATE
    inputs/file_watcher_linux.cpp
    inputs/machine_linux.cpp
    listener_posix.cpp
    remote/tool_needs_linux.cpp
    remote/view_packing.cpp
    remote/view_run_linux.cpp)
endif()
target_include_directories(kiln_daemon SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
target_link_libraries(kiln_daemon
  PUBLIC kiln_reapi kiln_journal_proto
  PRIVATE kiln_web CURL::libcurl RocksDB::rocksdb-shared nlohmann_json::nlohmann_json)

add_executable(kilnd main.cpp commands.cpp ${KILN_MANIFEST})
target_link_libraries(kilnd PRIVATE kiln_daemon kiln_worker CLI11::CLI11 nlohmann_json::nlohmann_json)
add_subdirectory(checks)
