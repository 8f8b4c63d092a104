# The names of Dependencies.cmake, for what deploy/windows/cross/build-dependencies.sh builds.
cmake_path(SET default_prefix NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/windows-dependencies)
set(KILN_CROSS_PREFIX ${default_prefix} CACHE PATH "Where the dependencies for Windows are")
if(NOT EXISTS ${KILN_CROSS_PREFIX}/include)
  message(FATAL_ERROR "${KILN_CROSS_PREFIX} has no headers. Run deploy/windows/cross/build-dependencies.sh, "
                      "with --release for the preset windows-release.")
endif()
set(cross_include ${KILN_CROSS_PREFIX}/include)
set(cross_lib ${KILN_CROSS_PREFIX}/lib)

# Defines a target that has the prefix's headers and links the remaining arguments.
function(add_cross_library target)
  add_library(${target} INTERFACE IMPORTED)
  target_link_libraries(${target} INTERFACE ${ARGN})
  target_include_directories(${target} INTERFACE ${cross_include})
endfunction()

function(add_host_program target program)
  find_program(KILN_HOST_${program} ${program} REQUIRED)
  add_executable(${target} IMPORTED)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${KILN_HOST_${program}})
endfunction()

set(Protobuf_INCLUDE_DIRS ${cross_include})
set(PROTOBUF_LITE_ARCHIVE ${cross_lib}/libprotobuf-lite.a)
set(XXHASH_ARCHIVE ${cross_lib}/libxxhash.a)
set(ZSTD_ARCHIVE ${cross_lib}/libzstd.a)
set(LZ4_ARCHIVE ${cross_lib}/liblz4.a)

add_cross_library(asio ws2_32 mswsock)
add_cross_library(elf)
add_cross_library(toml)
add_cross_library(CLI11::CLI11)
add_cross_library(nlohmann_json::nlohmann_json)
add_cross_library(fmt::fmt ${cross_lib}/libfmt.a)
add_cross_library(OpenSSL::Crypto ${cross_lib}/libcrypto.lib)
add_cross_library(OpenSSL::SSL ${cross_lib}/libssl.lib OpenSSL::Crypto)
add_cross_library(prometheus-cpp::core ${cross_lib}/libprometheus.a)
add_cross_library(CURL::libcurl ${cross_lib}/libcurl.lib)
add_cross_library(RocksDB::rocksdb-shared ${cross_lib}/librocksdb.a shlwapi rpcrt4)
add_cross_library(protobuf::libprotobuf ${cross_lib}/libprotobuf.a ${PROTOBUF_LITE_ARCHIVE})
add_cross_library(gRPC::grpc++
  ${cross_lib}/libgrpc.a ${cross_lib}/libabsl.a ${cross_lib}/libssl.lib
  protobuf::libprotobuf OpenSSL::Crypto z ws2_32 crypt32 bcrypt dbghelp iphlpapi)
add_host_program(protobuf::protoc protoc)
add_host_program(gRPC::grpc_cpp_plugin grpc_cpp_plugin)

include_directories(SYSTEM ${cross_include})
# Every program needs this, ahead of the runtime's own version.
link_libraries(${cross_lib}/libthread_atexit.a)

file(GLOB cross_dlls CONFIGURE_DEPENDS ${KILN_CROSS_PREFIX}/bin/*.dll)
file(COPY ${cross_dlls} DESTINATION ${PROJECT_BINARY_DIR}/bin)
