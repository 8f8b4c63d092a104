add_executable(kiln
  command.cpp
  deliver.cpp
  farm/placement.cpp
  farm/race.cpp
  find_compiler.cpp
  job.cpp
  launch.cpp
  main.cpp
  normalise.cpp
  outage.cpp
  output_capture.cpp
  session.cpp
  show_plan.cpp
  split.cpp
  steps/graph_run.cpp
  steps/job_tokens.cpp
  steps/line_markers.cpp
  steps/step_run.cpp
  tlog.cpp
  trace/access_log.cpp)
target_link_libraries(kiln PRIVATE kiln_common kiln_proto ${PROTOBUF_LITE_ARCHIVE})
add_dependencies(kiln kilnd)
add_subdirectory(verify)

if(WIN32)
  target_sources(kiln PRIVATE
    children_windows.cpp
    farm/survey_windows.cpp
    steps/jobserver_windows.cpp
    steps/scratch_windows.cpp
    trace/listing.cpp
    traced_run_windows.cpp
    ${KILN_MANIFEST})
  target_link_libraries(kiln PRIVATE nlohmann_json::nlohmann_json)

  # MSBuild wants a compiler by its own name.
  set(for_msbuild ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/msbuild)
  configure_file(../deploy/windows/kiln.props ${for_msbuild}/kiln.props COPYONLY)
  foreach(name cl clang-cl nvcc)
    add_custom_command(TARGET kiln POST_BUILD
      COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:kiln> ${for_msbuild}/${name}.exe VERBATIM)
  endforeach()
else()
  target_sources(kiln PRIVATE
    channel_posix.cpp
    children_posix.cpp
    farm/survey_linux.cpp
    farm/work_linux.cpp
    process_tree_linux.cpp
    steps/jobserver_posix.cpp
    steps/scratch_posix.cpp
    trace/guardian_linux.cpp
    trace/observer_linux.cpp
    trace/output_audit_linux.cpp
    trace/path_views_linux.cpp
    trace/syscall_filter_linux.cpp
    trace/tracee_linux.cpp
    traced_run_linux.cpp)
  if(NOT KILN_SANITIZE)
    # It starts once for each compile, and loading shared libraries would double the time of a hit.
    target_link_options(kiln PRIVATE -static -Wl,--gc-sections)
  endif()
endif()
