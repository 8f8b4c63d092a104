# cmake/Sanitizers.cmake links these. In other builds they only give clang-tidy its flags.

# Not under the build directory, which the workers' user may be unable to enter.
string(MD5 build_id ${PROJECT_BINARY_DIR})
set(KILN_SANITIZER_REPORTS /tmp/kiln-reports-${build_id} CACHE PATH "Where every process writes its reports")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS races.supp)
file(READ races.supp text)
file(CONFIGURE OUTPUT races.inc CONTENT "R\"supp(@text@)supp\"\n" @ONLY)
add_library(sanitizer_settings OBJECT settings.cpp)
target_include_directories(sanitizer_settings PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(sanitizer_settings PRIVATE KILN_SANITIZER_REPORTS="${KILN_SANITIZER_REPORTS}")

add_library(grpc_handovers OBJECT abseil_locks.cpp completion_queues.cpp)
