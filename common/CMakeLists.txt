add_library(kiln_common STATIC
  blob_file.cpp
  cache_format.cpp
  cl/command.cpp
  cl/debug_options.cpp
  cl/empty_pdb.cpp
  cl/nvcc_debug_options.cpp
  daemon_client.cpp
  digest.cpp
  elf_layout.cpp
  encoding.cpp
  environment.cpp
  files.cpp
  local_socket.cpp
  paths.cpp
  process.cpp
  release.cpp
  response_files.cpp
  roots.cpp
  settings.cpp
  text.cpp
  truncation.cpp
  words.cpp)
if(WIN32)
  target_sources(kiln_common PRIVATE
    child_windows.cpp
    files_windows.cpp
    local_socket_windows.cpp
    machine_limits_windows.cpp
    process_windows.cpp
    stamp_trust_windows.cpp
    text_windows.cpp
    users_windows.cpp)
  target_link_libraries(kiln_common PUBLIC ntdll)
else()
  target_sources(kiln_common PRIVATE
    files_posix.cpp
    local_socket_posix.cpp
    machine_limits_linux.cpp
    process_posix.cpp
    stamp_trust_linux.cpp
    text_posix.cpp)
endif()
target_include_directories(kiln_common SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(kiln_common PUBLIC kiln_proto ${XXHASH_ARCHIVE} ${ZSTD_ARCHIVE} Threads::Threads)
set_source_files_properties(release.cpp PROPERTIES COMPILE_DEFINITIONS
  "KILN_MAJOR=${PROJECT_VERSION_MAJOR};KILN_MINOR=${PROJECT_VERSION_MINOR};KILN_PATCH=${PROJECT_VERSION_PATCH}")
