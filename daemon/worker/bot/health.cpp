#include "daemon/worker/bot/health.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "common/os/log.h"
#include "common/os/process.h"

namespace kiln {

struct Health::Server {
  // gRPC starts no server that has only the health service. This one refuses every call.
  grpc::CallbackGenericService unimplemented;
  std::unique_ptr<grpc::Server> grpc;
};

Health::Health(const std::string& address) {
  if (address.empty()) return;
  server_ = std::make_unique<Server>();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.RegisterCallbackGenericService(&server_->unimplemented);
  int port = 0;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  server_->grpc = builder.BuildAndStart();
  if (!server_->grpc) throw std::runtime_error("cannot listen on " + address);
  set_ready(false);
  server_->grpc->GetHealthCheckService()->SetServingStatus("live", true);
  say_and_log("health checks on " + address.substr(0, address.rfind(':') + 1) + std::to_string(port));
}

Health::~Health() {
  // A watcher would otherwise keep the worker from exiting.
  if (server_) server_->grpc->Shutdown(std::chrono::system_clock::now());
}

void Health::set_ready(bool is_ready) {
  if (server_) server_->grpc->GetHealthCheckService()->SetServingStatus("", is_ready);
}

}  // namespace kiln
