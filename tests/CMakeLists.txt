find_package(GTest CONFIG REQUIRED)

add_executable(unit_tests
  unit/compilers_test.cpp
  unit/file_watcher_test.cpp
  unit/settings_test.cpp
  unit/store_test.cpp)
target_link_libraries(unit_tests PRIVATE kiln_daemon GTest::gtest_main)

add_executable(fill_cache bench/fill_cache.cpp)
target_link_libraries(fill_cache PRIVATE kiln_common)

add_executable(without_seccomp system/without_seccomp.cpp)
