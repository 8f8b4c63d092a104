set(messages local records)
foreach(name IN LISTS messages)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb.h)
  add_custom_command(
    OUTPUT ${generated}
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto
    DEPENDS ${name}.proto
    VERBATIM)
  list(APPEND sources ${generated})
endforeach()

add_library(kiln_proto STATIC ${sources})
target_include_directories(kiln_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(kiln_proto PUBLIC protobuf::libprotobuf-lite)
