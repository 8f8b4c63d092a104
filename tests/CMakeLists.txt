find_package(GTest CONFIG REQUIRED)

add_executable(unit_tests
  unit/changes_test.cpp
  unit/cl_test.cpp
  unit/compilers_test.cpp
  unit/entry_review_test.cpp
  unit/essence_test.cpp
  unit/file_watcher_test.cpp
  unit/header_search_test.cpp
  unit/keys_test.cpp
  unit/path_facts_test.cpp
  unit/pipeline_test.cpp
  unit/plan_test.cpp
  unit/roots_test.cpp
  unit/scheduler_test.cpp
  unit/settings_test.cpp
  unit/source_scan_test.cpp
  unit/store_test.cpp
  unit/trace_review_test.cpp
  unit/truncation_test.cpp
  unit/worker_test.cpp
  ../client/verify/essence.cpp
  ../client/verify/fatbin.cpp)
target_link_libraries(unit_tests PRIVATE kiln_daemon kiln_executor kiln_worker GTest::gtest_main)
target_compile_definitions(unit_tests PRIVATE KILN_PLANS="${CMAKE_CURRENT_SOURCE_DIR}/unit/plans")

# Only so that clang-tidy finds their flags. fuzz/run.sh builds them.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_link_libraries(fuzz_targets PRIVATE kiln_daemon)

add_subdirectory(sanitizers EXCLUDE_FROM_ALL)

add_executable(fill_cache bench/fill_cache.cpp)
target_link_libraries(fill_cache PRIVATE kiln_common kiln_proto ${PROTOBUF_LITE_ARCHIVE})

add_executable(server_load bench/server_load.cpp)
target_link_libraries(server_load PRIVATE kiln_reapi)

add_executable(without_seccomp system/without_seccomp.cpp)
