# Each folder of sources is one library, named as its path: client/link is kiln_client_link. A file whose name ends
# in _linux, _posix or _windows is built only there.

if(WIN32)
  set(other_systems "_(linux|posix)\\.cpp$")
else()
  set(other_systems "_windows\\.cpp$")
endif()

function(target_of result folder)
  string(REPLACE / _ name kiln/${folder})
  set(${result} ${name} PARENT_SCOPE)
endfunction()

function(sources_of result folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX ${other_systems})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# A folder that is loaded into other people's programs. It uses only headers of the folders after USES, and links
# nothing, so that it needs no particular release of the C library.
function(add_preloaded_folder folder)
  target_of(target ${folder})
  sources_of(sources ${folder})
  add_library(${target} MODULE ${sources})
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -fno-sanitize=all -fvisibility=hidden
    -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS -U_FILE_OFFSET_BITS)
  target_link_options(${target} PRIVATE -nostdlib -fno-sanitize=all -s -Wl,-z,lazy)
endfunction()

# USES names the folders that it may include, along with all that those may. They must have been added already, so
# there is no cycle. LIBRARIES is for libraries that its headers expose, and PRIVATE_LIBRARIES for the rest.
function(add_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES;PRIVATE_LIBRARIES")
  target_of(target ${folder})
  sources_of(sources ${folder})
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${arg_LIBRARIES} PRIVATE ${arg_PRIVATE_LIBRARIES})

  set(headers plain_headers)
  if(kiln_reapi_proto IN_LIST arg_LIBRARIES)
    set(headers rpc_headers)
  endif()
  foreach(used IN LISTS arg_USES)
    target_of(used ${used})
    target_link_libraries(${target} PUBLIC ${used})
    get_target_property(its_headers ${used} PRECOMPILE_HEADERS_REUSE_FROM)
    if(its_headers STREQUAL rpc_headers)
      set(headers rpc_headers)
    endif()
  endforeach()
  target_precompile_headers(${target} REUSE_FROM ${headers})
  set_property(GLOBAL APPEND PROPERTY KILN_FOLDERS ${folder})
endfunction()
