add_subdirectory(reapi)
add_subdirectory(worker)

add_library(kiln_daemon STATIC
  compilers/cl.cpp
  compilers/cl_options.cpp
  compilers/gnu.cpp
  compilers/gnu_options.cpp
  compilers/nvcc.cpp
  compilers/nvcc_cutoff.cpp
  compilers/nvcc_options.cpp
  compilers/nvcc_plan.cpp
  compilers/nvcc_plan_text.cpp
  compilers/parse.cpp
  compilers/remote_commands.cpp
  compilers/response_files.cpp
  compilers/side_outputs.cpp
  compilers/variables.cpp
  compilers/words.cpp
  inputs/checkout_ties.cpp
  inputs/file_digests.cpp
  inputs/file_watcher_linux.cpp
  inputs/header_links.cpp
  inputs/input_checker.cpp
  inputs/input_recorder.cpp
  inputs/loader_cache.cpp
  inputs/machine_linux.cpp
  inputs/nvcc_wrapper.cpp
  inputs/path_facts.cpp
  inputs/source_scan.cpp
  inputs/surroundings.cpp
  inputs/trace_review.cpp
  inputs/twins.cpp
  model/reason.cpp
  pipeline/command_key.cpp
  pipeline/costs.cpp
  pipeline/entry_writer.cpp
  pipeline/invocation_of.cpp
  pipeline/pipeline.cpp
  pipeline/scheduler.cpp
  remote/dispatcher.cpp
  remote/entry_review.cpp
  remote/execution.cpp
  remote/farm.cpp
  remote/farm_desk.cpp
  remote/farms.cpp
  remote/file_hashes.cpp
  remote/tree_builder.cpp
  remote/packing.cpp
  remote/reapi_server.cpp
  remote/remote_run.cpp
  remote/s3_bucket.cpp
  remote/s3_client.cpp
  remote/shared_entries.cpp
  remote/tool_needs_linux.cpp
  remote/upload_queue.cpp
  remote/view.cpp
  report/statistics.cpp
  report/summary.cpp
  server.cpp
  service.cpp
  store/blob_store.cpp
  store/index.cpp
  store/layout.cpp
  store/store.cpp)
target_include_directories(kiln_daemon SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
target_link_libraries(kiln_daemon
  PUBLIC kiln_reapi
  PRIVATE CURL::libcurl RocksDB::rocksdb-shared nlohmann_json::nlohmann_json)

add_executable(kilnd main.cpp commands.cpp)
target_link_libraries(kilnd PRIVATE kiln_daemon kiln_worker CLI11::CLI11)
