add_library(kiln_executor STATIC
  stop_signals_posix.cpp)
target_link_libraries(kiln_executor PUBLIC kiln_reapi)
