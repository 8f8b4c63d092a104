#pragma once

#include <chrono>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "common/os/environment.h"
#include "common/os/files.h"

namespace kiln {

// Signed requests for the objects under one prefix of a bucket, for any number of threads.
// Calls throw StoreError.
class S3Client {
 public:
  using Milliseconds = std::chrono::milliseconds;

  // `variables` are the standard AWS ones. Without a key, requests are anonymous.
  S3Client(std::string_view url, const Environment& variables, bool allows_cleartext_token);
  ~S3Client();

  // These two return false for an object that is not there. `patience` is for a silent server.
  bool get(const std::string& name, Milliseconds patience, const Sink& sink);
  bool has(const std::string& name);
  std::optional<std::string> get_small(const std::string& name, Milliseconds limit);
  void put(const std::string& name, std::string_view bytes);
  void cancel_calls();

 private:
  struct Transfer;
  bool perform(Transfer& transfer);
  void begin(Transfer& transfer);

  std::string base_url_;
  std::string signing_;
  std::string key_id_;
  std::string secret_;
  std::string session_token_;
  std::string ca_file_;
  std::mutex mutex_;
  std::stop_source calls_;           // Of those that have begun.
  std::vector<void*> idle_handles_;  // Each keeps its connection open.
};

}  // namespace kiln
