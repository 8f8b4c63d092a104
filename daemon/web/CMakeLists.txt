# The page's files become arrays, since MSVC limits the length of a string.
foreach(name index.html page.css page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  file(READ page/${name} bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "${bytes}\n")
endforeach()

add_library(kiln_web STATIC
  daemon_site.cpp
  daemon_view.cpp
  http_server.cpp
  metrics.cpp
  server_statistics.cpp
  site.cpp
  $<IF:$<BOOL:${WIN32}>,sockets_windows.cpp,sockets_posix.cpp>)
target_include_directories(kiln_web SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(kiln_web
  PUBLIC kiln_reapi kiln_journal_proto nlohmann_json::nlohmann_json prometheus-cpp::core
  PRIVATE kiln_daemon kiln_status_proto ${LIBEVENT_LIBRARIES} OpenSSL::SSL)
