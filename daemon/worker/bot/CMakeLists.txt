target_sources(kiln_worker PRIVATE
  health.cpp
  identity.cpp
  join.cpp
  leases.cpp
  link.cpp
  session.cpp)
