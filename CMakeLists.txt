cmake_minimum_required(VERSION 3.22)
project(kiln VERSION 0.1.0 LANGUAGES CXX)

option(KILN_WERROR "Treat warnings as errors" OFF)
option(KILN_TESTS "Build the unit tests and the benchmark's helper" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -ffunction-sections -fdata-sections")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Dependencies.cmake)
add_subdirectory(proto)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${KILN_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})

add_subdirectory(common)
add_subdirectory(client)
add_subdirectory(daemon)
if(KILN_TESTS)
  add_subdirectory(tests)
endif()

install(TARGETS kiln kilnd)
