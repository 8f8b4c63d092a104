# Adds the C++ of each NAME.proto in MESSAGES and SERVICES to the target, and gRPC stubs for SERVICES.
function(add_protos target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "MESSAGES;SERVICES")
  add_library(${target} STATIC)
  target_include_directories(${target} SYSTEM PUBLIC ${PROJECT_BINARY_DIR} ${Protobuf_INCLUDE_DIRS})
  foreach(name IN LISTS arg_MESSAGES arg_SERVICES)
    set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})
    set(generated ${stem}.pb.cc ${stem}.pb.h)
    set(options --cpp_out ${PROJECT_BINARY_DIR})
    if(name IN_LIST arg_SERVICES)
      list(APPEND generated ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
      list(APPEND options --grpc_out ${PROJECT_BINARY_DIR}
           --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
    endif()
    add_custom_command(
      OUTPUT ${generated}
      COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} ${options} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto
      DEPENDS ${name}.proto
      VERBATIM)
    target_sources(${target} PRIVATE ${generated})
  endforeach()
endfunction()

# kilnd has the runtime that gRPC uses. A program without gRPC names a static lite one as its PROTOBUF_RUNTIME.
add_protos(kiln_proto MESSAGES command farm_settings local records trace work)
target_link_libraries(kiln_proto INTERFACE $<TARGET_PROPERTY:PROTOBUF_RUNTIME>)
add_protos(kiln_journal_proto MESSAGES journal)
target_link_libraries(kiln_journal_proto PUBLIC kiln_proto)

add_protos(kiln_reapi_proto
  MESSAGES reapi/semver reapi/status
  SERVICES reapi/bots reapi/bytestream reapi/operations reapi/remote_execution)
target_link_libraries(kiln_reapi_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf)

add_protos(kiln_status_proto SERVICES status)
target_link_libraries(kiln_status_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf)
