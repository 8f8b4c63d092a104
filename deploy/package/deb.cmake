# Puts the staged files where Debian wants them, and adds the farm's services, which nothing enables.
execute_process(COMMAND gzip -9n ${prefix}/share/man/man1/kiln.1 COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
file(WRITE ${prefix}/share/doc/kiln/copyright "Copyright: ${CPACK_PACKAGE_VENDOR}
License: Apache-2.0, as in /usr/share/common-licenses/Apache-2.0

The notices of the libraries that are compiled in are in /usr/share/doc/kiln/licenses.
")
add_licenses(${compiled_into_linux})

foreach(unit kiln-server.service kiln-worker.service)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/../farm/systemd/${unit} text)
  string(REPLACE /usr/local/bin/kiln ${CPACK_PACKAGING_INSTALL_PREFIX}/bin/kiln text "${text}")
  file(WRITE ${prefix}/lib/systemd/system/${unit} "${text}")
endforeach()
