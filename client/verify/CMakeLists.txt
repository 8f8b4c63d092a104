target_sources(kiln PRIVATE essence.cpp fatbin.cpp hit_check.cpp)
