add_folder(common/base LIBRARIES ${XXHASH_ARCHIVE} Threads::Threads)
add_folder(common/os USES common/base PRIVATE_LIBRARIES $<$<PLATFORM_ID:Windows>:ntdll>)
add_folder(common/cl USES common/os)
add_folder(common/config USES common/os PRIVATE_LIBRARIES toml)
add_folder(common/formats USES common/os LIBRARIES elf ${ZSTD_ARCHIVE})
add_folder(common/protocol USES common/config LIBRARIES kiln_proto)

set_source_files_properties(config/version.cpp PROPERTIES COMPILE_DEFINITIONS
  "KILN_MAJOR=${PROJECT_VERSION_MAJOR};KILN_MINOR=${PROJECT_VERSION_MINOR};KILN_PATCH=${PROJECT_VERSION_PATCH}")
