find_package(Threads REQUIRED)
find_package(RocksDB CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)

# The launcher is static, so whatever common/ uses must be an archive.
set(Protobuf_USE_STATIC_LIBS ON)
find_package(Protobuf MODULE REQUIRED)
find_library(XXHASH_ARCHIVE libxxhash.a REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
