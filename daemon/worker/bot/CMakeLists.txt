target_sources(kiln_worker PRIVATE
  health.cpp
  identity_linux.cpp
  join.cpp
  leases.cpp
  link.cpp
  session.cpp)
