if(WIN32)
  # NOGDI keeps out a macro named ERROR.
  add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOGDI NOMINMAX UNICODE)
  if(MSVC)
    add_compile_options(/utf-8 /bigobj)
    set(KILN_MANIFEST ${PROJECT_SOURCE_DIR}/deploy/windows/kiln.manifest)
  else()
    # Without futexes, libstdc++ 12's own semaphore loses wake-ups, and ~stop_callback then waits for ever.
    add_compile_definitions(_GLIBCXX_USE_POSIX_SEMAPHORE=1)
    set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -ffunction-sections -fdata-sections")
    # Stripping at installation would miss the launcher's copies for MSBuild.
    add_link_options("$<$<CONFIG:Release>:-s;LINKER:--gc-sections>")
    enable_language(RC)
    set(KILN_MANIFEST ${PROJECT_SOURCE_DIR}/deploy/windows/kiln.rc)
  endif()
endif()
