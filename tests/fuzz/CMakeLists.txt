# A project of its own, since libFuzzer needs clang. Only the parsers and the first stages of a request are
# compiled here. The rest comes from the archives of the ordinary build in KILN_BUILD, without sanitizers.
cmake_minimum_required(VERSION 3.22)
project(kiln_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
get_filename_component(root ../.. ABSOLUTE)
include(${root}/cmake/Dependencies.cmake)

file(GLOB targets CONFIGURE_DEPENDS *.cpp)
file(GLOB compilers CONFIGURE_DEPENDS ${root}/daemon/compilers/*/*.cpp)
list(FILTER compilers EXCLUDE REGEX "/tools/(installed_tool|toolchain_)")
set(parsers
  client/graph/preprocessed.cpp
  client/observe/access_log.cpp
  client/observe/line_markers.cpp
  client/observe/listing.cpp
  client/verify/fatbin.cpp
  client/verify/normalized_object.cpp
  common/base/encoding.cpp
  common/base/path_map.cpp
  common/base/words.cpp
  common/cl/command.cpp
  common/cl/debug_options.cpp
  common/cl/nvcc_debug_options.cpp
  common/config/settings.cpp
  common/formats/bitstream.cpp
  common/formats/coff.cpp
  common/formats/elf_object.cpp
  common/formats/ir_positions.cpp
  common/formats/packed_code.cpp
  common/os/local_socket.cpp
  common/os/response_files.cpp
  daemon/inputs/files/source_scan.cpp
  daemon/inputs/observers/include_scan.cpp
  daemon/inputs/review/trace_review.cpp
  daemon/pipeline/command_key.cpp
  daemon/pipeline/events.cpp
  daemon/pipeline/pipeline.cpp
  daemon/pipeline/result_recorder.cpp
  daemon/report/plan_view.cpp
  daemon/server/service.cpp
  daemon/worker/listen/resource_name.cpp)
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
file(GLOB hot ${root}/daemon/compilers/*/*_options.cpp ${root}/common/base/words.cpp ${root}/common/cl/command.cpp)
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
target_link_options(fuzz PRIVATE ${sanitizers} -fuse-ld=lld)

# lld needs no order among archives.
file(GLOB_RECURSE archives CONFIGURE_DEPENDS ${KILN_BUILD}/libkiln_*.a)
target_link_libraries(fuzz PRIVATE ${archives} CURL::libcurl RocksDB::rocksdb-shared fmt::fmt gRPC::grpc++
  OpenSSL::SSL prometheus-cpp::core protobuf::libprotobuf ${LZ4_ARCHIVE} ${XXHASH_ARCHIVE} ${ZSTD_ARCHIVE})
