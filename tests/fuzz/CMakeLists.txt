# A project of its own, since libFuzzer needs clang. Only the parsers and the first stages of a request are
# compiled here. The rest comes from the archives of the ordinary build in KILN_BUILD, without sanitizers.
cmake_minimum_required(VERSION 3.22)
project(kiln_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
get_filename_component(root ../.. ABSOLUTE)
include(${root}/cmake/Dependencies.cmake)

file(GLOB targets CONFIGURE_DEPENDS *.cpp)
file(GLOB compilers CONFIGURE_DEPENDS ${root}/daemon/compilers/*.cpp)
set(parsers
  client/steps/line_markers.cpp
  client/trace/access_log.cpp
  client/trace/listing.cpp
  client/verify/essence.cpp
  client/verify/fatbin.cpp
  common/cl/command.cpp
  common/cl/debug_options.cpp
  common/cl/nvcc_debug_options.cpp
  common/encoding.cpp
  common/local_socket.cpp
  common/response_files.cpp
  common/roots.cpp
  common/settings.cpp
  common/words.cpp
  daemon/inputs/include_scan.cpp
  daemon/inputs/source_scan.cpp
  daemon/inputs/trace_review.cpp
  daemon/pipeline/command_key.cpp
  daemon/pipeline/entry_writer.cpp
  daemon/pipeline/events.cpp
  daemon/pipeline/invocation_of.cpp
  daemon/pipeline/pipeline.cpp
  daemon/pipeline/result_keeper.cpp
  daemon/report/plan_view.cpp
  daemon/service.cpp
  daemon/worker/resource_name.cpp)
list(TRANSFORM parsers PREPEND ${root}/)
add_executable(fuzz ${targets} ${compilers} ${parsers})

target_include_directories(fuzz PRIVATE ${root})
target_include_directories(fuzz SYSTEM PRIVATE ${KILN_BUILD})
target_precompile_headers(fuzz PRIVATE <algorithm> <array> <filesystem> <functional> <map> <optional> <set>
  <proto/journal.pb.h> <proto/local.pb.h>)
# Without NDEBUG, protobuf checks indexes too.
target_compile_definitions(fuzz PRIVATE _GLIBCXX_ASSERTIONS)
set(sanitizers -fsanitize=fuzzer,address,undefined)
target_compile_options(fuzz PRIVATE ${sanitizers} -fno-sanitize-recover=all -gline-tables-only
  -fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/unchecked.txt
  -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/uncovered.txt
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-missing-designated-field-initializers -Werror)
# Optimising would double the build, so only the loops over every letter or table row get it.
file(GLOB hot ${root}/daemon/compilers/*_options.cpp ${root}/common/words.cpp ${root}/common/cl/command.cpp)
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
target_link_options(fuzz PRIVATE ${sanitizers} -fuse-ld=lld)

# lld needs no order among archives.
file(GLOB_RECURSE archives CONFIGURE_DEPENDS ${KILN_BUILD}/libkiln_*.a)
target_link_libraries(fuzz PRIVATE ${archives} CURL::libcurl RocksDB::rocksdb-shared fmt::fmt gRPC::grpc++
  OpenSSL::SSL prometheus-cpp::core protobuf::libprotobuf ${LIBEVENT_LIBRARIES} ${XXHASH_ARCHIVE} ${ZSTD_ARCHIVE})
