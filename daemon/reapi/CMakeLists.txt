add_library(kiln_reapi STATIC
  blob_stream.cpp
  cas_client.cpp
  connection.cpp
  installed_tool.cpp
  sha256.cpp
  $<IF:$<BOOL:${WIN32}>,loopback_windows.cpp,loopback_posix.cpp>
  $<IF:$<BOOL:${WIN32}>,toolchain_windows.cpp,toolchain_linux.cpp>)
target_link_libraries(kiln_reapi PUBLIC kiln_common kiln_reapi_proto fmt::fmt PRIVATE OpenSSL::Crypto)
