add_library(kiln_common STATIC
  blob_file.cpp
  daemon_client.cpp
  digest.cpp
  environment.cpp
  files_posix.cpp
  local_socket_posix.cpp
  machine_limits_linux.cpp
  process_posix.cpp
  release.cpp
  roots.cpp
  settings.cpp
  text.cpp)
target_include_directories(kiln_common SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(kiln_common PUBLIC kiln_proto ${XXHASH_ARCHIVE} ${ZSTD_ARCHIVE} Threads::Threads)
set_source_files_properties(release.cpp PROPERTIES COMPILE_DEFINITIONS
  "KILN_MAJOR=${PROJECT_VERSION_MAJOR};KILN_MINOR=${PROJECT_VERSION_MINOR};KILN_PATCH=${PROJECT_VERSION_PATCH}")
