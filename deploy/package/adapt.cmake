# CPack runs this between installing into a staging directory and packing it.
cmake_policy(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/licenses.cmake)

# Runs a command, which must succeed, and sets `result` to the list of the lines that it prints.
function(read_lines result)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${ARGN}
    OUTPUT_VARIABLE text OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" text "${text}")
  set(${result} ${text} PARENT_SCOPE)
endfunction()

set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
if(CPACK_GENERATOR STREQUAL "DEB")
  include(${CMAKE_CURRENT_LIST_DIR}/deb.cmake)
elseif(CPACK_KILN_STARTER)
  include(${CMAKE_CURRENT_LIST_DIR}/tarball.cmake)
elseif(CPACK_KILN_CROSS_PREFIX)
  add_licenses(${compiled_into_windows})
endif()

if(CMAKE_HOST_UNIX)
  # Whatever the builder's umask.
  execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
endif()
