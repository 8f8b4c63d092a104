install(TARGETS kiln kilnd)
install(FILES deploy/cmake/Kiln.cmake DESTINATION share/kiln/cmake)
