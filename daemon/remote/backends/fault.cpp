#include "daemon/remote/backends/fault.h"

#include "daemon/reapi/remote_error.h"

namespace kiln {

Fault fault_of(const std::exception& error) {
  if (const auto* known = dynamic_cast<const StoreError*>(&error)) return known->fault;
  constexpr std::pair<grpc::StatusCode, Fault> kFaults[] = {{grpc::NOT_FOUND, Fault::NotFound},
                                                            {grpc::CANCELLED, Fault::Cancelled},
                                                            {grpc::UNAVAILABLE, Fault::Unreachable},
                                                            {grpc::DEADLINE_EXCEEDED, Fault::TimedOut},
                                                            {grpc::UNAUTHENTICATED, Fault::Unauthenticated},
                                                            {grpc::PERMISSION_DENIED, Fault::Denied},
                                                            {grpc::RESOURCE_EXHAUSTED, Fault::Full},
                                                            {grpc::UNIMPLEMENTED, Fault::Unsupported},
                                                            {grpc::INTERNAL, Fault::Passing}};
  for (const auto& [code, fault] : kFaults) {
    if (code == remote_code_of(error)) return fault;
  }
  return Fault::Other;
}

}  // namespace kiln
