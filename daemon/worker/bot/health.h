#pragma once

#include <memory>
#include <string>

namespace kiln {

// The standard gRPC health service and nothing else. The unnamed service says whether the worker takes
// actions. The service "live" answers while the process does, since a restart cures no outage of the server.
class Health {
 public:
  // Serves nothing if the address is empty. Throws if it cannot listen.
  explicit Health(const std::string& address);
  ~Health();

  void set_ready(bool is_ready);

 private:
  struct Server;
  std::unique_ptr<Server> server_;
};

}  // namespace kiln
