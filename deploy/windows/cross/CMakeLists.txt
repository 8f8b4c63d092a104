# Builds Debian's sources of kiln's libraries for Windows. build-dependencies.sh drives it.
#
# The libraries' own builds take half an hour of CPU. This one leaves out what kiln does not use, does not
# optimise, and compiles many sources as one unit, which can change the overloads that a source sees.
# That is for tests. FOR_RELEASE optimises, and compiles each source by itself.
cmake_minimum_required(VERSION 3.22)
project(kiln_windows_dependencies LANGUAGES C CXX)

set(SOURCES "" CACHE PATH "The unpacked source packages, each under its name")
option(FOR_RELEASE "Build for speed and safety, however long it takes" OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_INSTALL_PREFIX}/lib)
add_compile_options(-w)
if(FOR_RELEASE)
  add_compile_options(-O2 -ffunction-sections -fdata-sections)
endif()
add_compile_definitions(NDEBUG NOMINMAX _WIN32_WINNT=0x0A00)
include_directories(SYSTEM ${CMAKE_INSTALL_PREFIX}/include)

set_property(DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS unity-clashes.txt)
file(STRINGS unity-clashes.txt clashes REGEX "^[0-9]")
foreach(clash IN LISTS clashes)
  string(REGEX MATCH "^([0-9]+) (.+)" clash "${clash}")
  set_source_files_properties(${SOURCES}/${CMAKE_MATCH_2} PROPERTIES UNITY_GROUP clash${CMAKE_MATCH_1})
endforeach()

# Appends to `result` the sources that a package's CMake file names between `opening` and the next ")".
function(append_listed_sources result package file opening)
  file(READ ${SOURCES}/${package}/${file} text)
  string(FIND "${text}" "${opening}\n" start)
  if(start EQUAL -1)
    message(FATAL_ERROR "${package}/${file} has no \"${opening}\"")
  endif()
  string(SUBSTRING "${text}" ${start} -1 text)
  string(REGEX MATCH "^[^)]*" text "${text}")
  string(REGEX REPLACE "\\\${[A-Za-z_]+}/" "" text "${text}")
  string(REGEX MATCHALL "[A-Za-z0-9_/.-]+\\.cc?" names "${text}")
  list(TRANSFORM names PREPEND ${SOURCES}/${package}/)
  set(${result} ${${result}} ${names} PARENT_SCOPE)
endfunction()

# Adds an archive of the remaining arguments, with up to `unit_size` C++ sources in a unit.
function(add_unity_library target unit_size)
  set(sources ${ARGN})
  list(REMOVE_DUPLICATES sources)
  add_library(${target} STATIC ${sources})
  if(FOR_RELEASE)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # Generated sources all use the same names.
  list(FILTER sources EXCLUDE REGEX "\\.(c|pb\\.cc)$")
  set(position 0)
  foreach(source IN LISTS sources)
    get_source_file_property(group ${source} UNITY_GROUP)
    if(NOT group)
      math(EXPR group "${position} / ${unit_size}")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
    math(EXPR position "${position} + 1")
  endforeach()
endfunction()

add_library(thread_atexit STATIC thread_atexit.cpp)
add_library(fmt STATIC ${SOURCES}/fmtlib/src/format.cc)

add_library(lz4 STATIC ${SOURCES}/lz4/lib/lz4.c)

add_library(xxhash STATIC ${SOURCES}/xxhash/xxhash.c)
target_compile_options(xxhash PRIVATE -O2)

set(zstd ${SOURCES}/libzstd/lib)
file(GLOB zstd_sources ${zstd}/common/*.c ${zstd}/compress/*.c ${zstd}/decompress/*.c)
add_library(zstd STATIC ${zstd_sources})
target_compile_definitions(zstd PRIVATE ZSTD_DISABLE_ASM $<$<NOT:$<BOOL:${FOR_RELEASE}>>:ZSTD_NO_INLINE>)

file(GLOB_RECURSE prometheus_sources ${SOURCES}/prometheus-cpp/core/src/*.cc)
add_unity_library(prometheus 100 ${prometheus_sources})

append_listed_sources(lite_sources protobuf cmake/libprotobuf-lite.cmake "set(libprotobuf_lite_files")
append_listed_sources(protobuf_sources protobuf cmake/libprotobuf.cmake "set(libprotobuf_files")
list(FILTER protobuf_sources EXCLUDE REGEX
  "/google/protobuf/(compiler|util/internal)/|/(json|type_resolver)_util|/(api|type|source_context)\\.pb")
add_unity_library(protobuf-lite 100 ${lite_sources})
add_unity_library(protobuf 100 ${protobuf_sources})
foreach(target protobuf-lite protobuf)
  target_include_directories(${target} PRIVATE ${SOURCES}/protobuf/src)
  # Some sources leave Protobuf's macros defined, and the next one refuses to define them again.
  set_target_properties(${target} PROPERTIES UNITY_BUILD_CODE_AFTER_INCLUDE
    "#ifdef PROTOBUF_NAMESPACE\n#include <google/protobuf/port_undef.inc>\n#endif")
endforeach()

set(rocksdb ${SOURCES}/rocksdb)
set(GIT_MOD 0)
configure_file(${rocksdb}/util/build_version.cc.in build_version.cc @ONLY)
append_listed_sources(rocksdb_sources rocksdb CMakeLists.txt "set(SOURCES")
list(FILTER rocksdb_sources EXCLUDE REGEX
  "/rocksdb/(db/c\\.cc|tools/|test_util/test|utilities/(backup|blob_db|persistent_cache|simulator_cache)/)")
# The macros of windows.h would rename functions in the other sources.
file(GLOB rocksdb_windows_sources ${rocksdb}/port/win/*.cc)
list(FILTER rocksdb_windows_sources EXCLUDE REGEX "(jemalloc|xpress_win)\\.cc$")
set_source_files_properties(${rocksdb_windows_sources} PROPERTIES UNITY_GROUP windows)
add_unity_library(rocksdb 150
  ${rocksdb_sources} ${rocksdb_windows_sources} ${PROJECT_BINARY_DIR}/build_version.cc)
target_include_directories(rocksdb PRIVATE ${rocksdb} ${rocksdb}/include)
target_compile_definitions(rocksdb PRIVATE
  OS_WIN WIN32 WIN64 _MBCS _POSIX_C_SOURCE=1 ROCKSDB_WINDOWS_UTF8_FILENAMES)

file(GLOB_RECURSE absl_sources RELATIVE ${SOURCES}/abseil ${SOURCES}/abseil/absl/*.cc)
list(FILTER absl_sources EXCLUDE REGEX "test|benchmark|/flags/|matchers|print_hash_of|gentables|chi_square|mock")
list(TRANSFORM absl_sources PREPEND ${SOURCES}/abseil/)
add_unity_library(absl 200 ${absl_sources})
target_include_directories(absl PRIVATE ${SOURCES}/abseil)

set(grpc ${SOURCES}/grpc)
foreach(part gpr grpc grpc++ upb address_sorting)
  append_listed_sources(grpc_sources grpc CMakeLists.txt "add_library(${part}")
endforeach()
# Without xDS, gRPC is half the size and needs no RE2.
list(FILTER grpc_sources EXCLUDE REGEX
  "/src/core/ext/(xds|upbdefs-generated|upb-generated/(envoy|udpa|opencensus)|filters/rbac|transport/binder)/")
list(FILTER grpc_sources EXCLUDE REGEX
  "/src/(core|cpp)/.*(/(xds|rls|google_c2p|matchers)/|/xds_[a-z_]+\\.cc|channel_creds_registry_init)")
list(FILTER grpc_sources EXCLUDE REGEX "/authorization/(grpc_authorization_engine|matchers|rbac_policy)\\.cc")
file(GLOB grpc_load_reports ${grpc}/src/core/ext/upb-generated/xds/*/orca/v3/*.c)
add_unity_library(grpc 130 ${grpc_sources} ${grpc_load_reports})
target_include_directories(grpc PRIVATE
  ${grpc} ${grpc}/include ${grpc}/src/core/ext/upb-generated ${grpc}/src/core/ext/upbdefs-generated
  ${grpc}/third_party/address_sorting/include ${grpc}/third_party/upb ${grpc}/third_party/xxhash)
target_compile_definitions(grpc PRIVATE GRPC_ARES=0 GRPC_NO_RLS GRPC_NO_XDS)
# strsafe.h would turn absl::StrCat into a macro, and many sources have a variable of this name.
target_compile_definitions(grpc PRIVATE STRSAFE_NO_DEPRECATE)
set_target_properties(grpc PROPERTIES UNITY_BUILD_UNIQUE_ID g_gli_initializer)
target_compile_options(grpc PRIVATE -Wno-missing-template-arg-list-after-template-kw)
