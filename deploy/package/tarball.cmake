# Makes the staged files independent of the system's libraries, glibc and its loader included.
set(libraries ${prefix}/lib/kiln)
file(MAKE_DIRECTORY ${libraries})
file(RENAME ${prefix}/bin/kilnd ${libraries}/kilnd)
# The copy has a new mtime, by which a launcher knows that a running daemon is older.
file(COPY_FILE ${CPACK_KILN_STARTER} ${prefix}/bin/kilnd)
file(TOUCH_NOCREATE ${prefix}/bin/kilnd)

set(originals "")
macro(bundle original destination)
  file(REAL_PATH ${original} real)
  file(COPY_FILE ${real} ${destination})
  list(APPEND originals ${real})
endmacro()

read_lines(loaded ldd ${libraries}/kilnd)
foreach(line IN LISTS loaded)
  if(line MATCHES "not found")
    message(FATAL_ERROR "kilnd lacks a library: ${line}")
  elseif(line MATCHES "^\t([^ /]+) => (/.*) \\(0x")
    bundle(${CMAKE_MATCH_2} ${libraries}/${CMAKE_MATCH_1})
  elseif(line MATCHES "^\t(/.*) \\(0x")
    bundle(${CMAKE_MATCH_1} ${prefix}/bin/kilnd-loader)
    cmake_path(GET real PARENT_PATH glibc)
  endif()
endforeach()

# The system's name-service modules may ask for these parts of glibc, and two releases of it do not mix.
foreach(name libdl.so.2 libpthread.so.0 libresolv.so.2 librt.so.1 libutil.so.1)
  bundle(${glibc}/${name} ${libraries}/${name})
endforeach()

find_owners(owners ${originals})
add_licenses(${compiled_into_linux} ${owners})
