add_executable(kiln
  children_posix.cpp
  deliver.cpp
  farm/placement.cpp
  farm/race.cpp
  farm/survey.cpp
  farm/work_linux.cpp
  find_compiler.cpp
  job.cpp
  launch.cpp
  main.cpp
  outage.cpp
  output_capture_posix.cpp
  process_tree_linux.cpp
  session.cpp
  steps/graph_run.cpp
  steps/job_tokens_posix.cpp
  steps/line_markers.cpp
  steps/scratch_posix.cpp
  steps/step_run.cpp
  trace/access_log.cpp
  trace/observer_linux.cpp
  trace/syscall_filter_linux.cpp
  trace/tracee_linux.cpp
  traced_run_linux.cpp)
target_link_libraries(kiln PRIVATE kiln_common kiln_proto ${PROTOBUF_LITE_ARCHIVE})
# It starts once for each compile, and loading shared libraries would double the time of a hit.
target_link_options(kiln PRIVATE -static -Wl,--gc-sections)
add_dependencies(kiln kilnd)
