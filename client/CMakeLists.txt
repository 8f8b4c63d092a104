add_folder(client/process USES common/os LIBRARIES kiln_proto)
add_folder(client/observe USES client/process common/cl common/formats common/protocol
  PRIVATE_LIBRARIES nlohmann_json::nlohmann_json)
add_folder(client/link USES client/process common/formats common/protocol)
add_folder(client/execute USES client/link client/observe)
add_folder(client/graph USES client/execute)
add_folder(client/verify USES client/execute PRIVATE_LIBRARIES ${LZ4_ARCHIVE})
add_folder(client/app USES client/graph client/verify)

if(NOT WIN32)
  # The launcher carries the hook within itself.
  add_preloaded_folder(client/preload USES client/process)
  set(hook ${CMAKE_CURRENT_BINARY_DIR}/libkiln_client_preload.so)
  set_source_files_properties(observe/hook_link_linux.cpp PROPERTIES
    COMPILE_DEFINITIONS KILN_HOOK="${hook}" OBJECT_DEPENDS ${hook})
  add_dependencies(kiln_client_observe kiln_client_preload)
endif()

add_executable(kiln main.cpp ${KILN_MANIFEST})
target_link_libraries(kiln PRIVATE kiln_client_app)
set_target_properties(kiln PROPERTIES PROTOBUF_RUNTIME ${PROTOBUF_LITE_ARCHIVE})
add_dependencies(kiln kilnd)

if(WIN32)
  # MSBuild wants a compiler by its own name.
  set(for_msbuild ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/msbuild)
  configure_file(../deploy/windows/kiln.props ${for_msbuild}/kiln.props COPYONLY)
  foreach(name cl clang-cl nvcc)
    add_custom_command(TARGET kiln POST_BUILD
      COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:kiln> ${for_msbuild}/${name}.exe VERBATIM)
  endforeach()
elseif(NOT KILN_SANITIZE)
  # It starts once for each compile, and loading shared libraries would double the time of a hit.
  target_link_options(kiln PRIVATE -static -Wl,--gc-sections)
endif()
