#include "daemon/remote/backends/s3_client.h"

#include <curl/curl.h>

#include <array>
#include <cstring>
#include <thread>

#include "daemon/reapi/loopback.h"
#include "daemon/reapi/sha256.h"
#include "daemon/remote/backends/fault.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kUploadPatience = 30s;

std::string escaped_path(std::string_view path) {
  std::string escaped;
  for (const std::string_view part : split(path, '/')) {
    if (part.empty()) continue;
    char* text = curl_easy_escape(nullptr, part.data(), static_cast<int>(part.size()));
    escaped.append(text).push_back('/');
    curl_free(text);
  }
  return escaped;
}

// Only this much of an error is ever shown: the rest can repeat the request's token.
std::string error_code_in(std::string_view body) {
  const size_t start = body.find("<Code>");
  if (start == std::string_view::npos) return "";
  body.remove_prefix(start + 6);
  return std::string(body.substr(0, std::min<size_t>(body.find('<'), 64)));
}

}  // namespace

struct S3Client::Transfer {
  enum class Method { Get, Head, Put };
  Method method;
  std::string name;
  Milliseconds patience;
  std::string_view upload;
  const Sink* sink = nullptr;
  bool is_small = false;  // curl looks at the progress of a silent transfer only once a second.

  CURL* handle = nullptr;
  std::string error_body;
  std::exception_ptr sink_error;
  size_t uploaded = 0;
  curl_off_t moved = 0;
  Clock::time_point last_movement;
  std::stop_token cancelled;

  long status() const {
    long code = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static size_t on_data(char* bytes, size_t /*one*/, size_t size, Transfer* self) {
    try {
      if (self->status() == 200 && self->sink != nullptr) {
        (*self->sink)({bytes, size});
      } else if (self->error_body.size() < 4096) {
        self->error_body.append(bytes, size);
      }
      return size;
    } catch (...) {
      self->sink_error = std::current_exception();
      return 0;
    }
  }

  static size_t on_room(char* buffer, size_t /*one*/, size_t size, Transfer* self) {
    const size_t count = self->upload.copy(buffer, size, self->uploaded);
    self->uploaded += count;
    return count;
  }

  // curl sends a request again when it finds a kept connection closed.
  static int on_rewind(Transfer* self, curl_off_t offset, int /*from_start*/) {
    self->uploaded = offset;
    return CURL_SEEKFUNC_OK;
  }

  static int on_progress(Transfer* self, curl_off_t /*total*/, curl_off_t down, curl_off_t /*total*/,
                         curl_off_t up) {
    if (std::exchange(self->moved, down + up) != down + up) self->last_movement = Clock::now();
    return self->cancelled.stop_requested() || Clock::now() - self->last_movement > self->patience ? 1 : 0;
  }
};

S3Client::S3Client(std::string_view url, const Environment& variables, bool allows_cleartext_token)
    : key_id_(trimmed(variables.value_or("AWS_ACCESS_KEY_ID", ""))),
      secret_(trimmed(variables.value_or("AWS_SECRET_ACCESS_KEY", ""))),
      session_token_(trimmed(variables.value_or("AWS_SESSION_TOKEN", ""))),
      ca_file_(variables.value_or("AWS_CA_BUNDLE", "")) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  if (key_id_.empty() != secret_.empty())
    throw std::runtime_error("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY go together");
  const std::string_view place = url.substr(std::strlen("s3://"));
  const std::string bucket(place.substr(0, place.find('/')));
  const std::string region(
      variables.value_or("AWS_REGION", variables.value_or("AWS_DEFAULT_REGION", "us-east-1")));
  std::string endpoint(
      trimmed(variables.value_or("AWS_ENDPOINT_URL_S3", variables.value_or("AWS_ENDPOINT_URL", ""))));
  const std::string amazon =
      "s3." + region + (region.starts_with("cn-") ? ".amazonaws.com.cn" : ".amazonaws.com");
  // Amazon's certificate does not cover a bucket's name with dots.
  if (endpoint.empty() && has_text(bucket, ".")) endpoint = "https://" + amazon;
  base_url_ = endpoint.empty()
                  ? "https://" + bucket + '.' + amazon + '/' + escaped_path(place.substr(bucket.size()))
                  : endpoint + (endpoint.ends_with('/') ? "" : "/") + escaped_path(place);
  if (!base_url_.starts_with("https://") && !base_url_.starts_with("http://"))
    throw std::runtime_error("AWS_ENDPOINT_URL must start with https:// or http://");
  if (!session_token_.empty() && base_url_.starts_with("http://") && !is_loopback_url(base_url_) &&
      !allows_cleartext_token)
    throw std::runtime_error(cleartext_refusal(endpoint));
  signing_ = "aws:amz:" + region + ":s3";
}

S3Client::~S3Client() {
  for (void* handle : idle_handles_) curl_easy_cleanup(handle);
}

bool S3Client::get(const std::string& name, Milliseconds patience, const Sink& sink) {
  Transfer transfer{Transfer::Method::Get, name, patience, "", &sink};
  return perform(transfer);
}

std::optional<std::string> S3Client::get_small(const std::string& name, Milliseconds limit) {
  std::string bytes;
  const Sink sink = [&](std::string_view chunk) {
    if (bytes.append(chunk).size() > 1 << 20) throw StoreError(Fault::Other, name + " is too long");
  };
  Transfer transfer{Transfer::Method::Get, name, limit, "", &sink, true};
  return perform(transfer) ? std::optional(std::move(bytes)) : std::nullopt;
}

bool S3Client::has(const std::string& name) {
  Transfer transfer{Transfer::Method::Head, name, kUploadPatience};
  return perform(transfer);
}

void S3Client::put(const std::string& name, std::string_view bytes) {
  // S3 answers some requests with 500 or 503 as a matter of course.
  for (auto pause = 100ms;; pause *= 4) {
    try {
      Transfer transfer{Transfer::Method::Put, name, kUploadPatience, bytes};
      perform(transfer);
      return;
    } catch (const StoreError& error) {
      if (error.fault != Fault::Passing || pause > 1s) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

void S3Client::cancel_calls() {
  const std::lock_guard lock(mutex_);
  std::exchange(calls_, {}).request_stop();
}

void S3Client::begin(Transfer& transfer) {
  const std::lock_guard lock(mutex_);
  transfer.cancelled = calls_.get_token();
  transfer.last_movement = Clock::now();
  if (idle_handles_.empty()) idle_handles_.push_back(curl_easy_init());
  transfer.handle = idle_handles_.back();
  idle_handles_.pop_back();
  curl_easy_reset(transfer.handle);
}

bool S3Client::perform(Transfer& transfer) {
  using Method = Transfer::Method;
  begin(transfer);
  CURL* const handle = transfer.handle;
  curl_slist* headers =
      curl_slist_append(nullptr, ("x-amz-content-sha256: " + sha256_of(transfer.upload).hash()).c_str());
  if (!session_token_.empty())
    headers = curl_slist_append(headers, ("x-amz-security-token: " + session_token_).c_str());
  curl_easy_setopt(handle, CURLOPT_URL, (base_url_ + transfer.name).c_str());
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  // A proxy would take the token beyond this machine.
  if (is_loopback_url(base_url_)) curl_easy_setopt(handle, CURLOPT_PROXY, "");
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(transfer.patience.count()));
  if (!ca_file_.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, ca_file_.c_str());
  if (!key_id_.empty()) {
    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, signing_.c_str());
    curl_easy_setopt(handle, CURLOPT_USERNAME, key_id_.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, secret_.c_str());
  }
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, &Transfer::on_data);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, &Transfer::on_progress);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &transfer);
  if (transfer.method == Method::Head) curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
  if (transfer.method == Method::Put) {
    curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(transfer.upload.size()));
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, &Transfer::on_room);
    curl_easy_setopt(handle, CURLOPT_READDATA, &transfer);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, &Transfer::on_rewind);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, &transfer);
  }
  if (transfer.is_small)
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(transfer.patience.count()));
  const CURLcode outcome = curl_easy_perform(handle);
  const long status = transfer.status();
  curl_slist_free_all(headers);
  {
    const std::lock_guard lock(mutex_);
    idle_handles_.push_back(handle);
  }

  if (transfer.sink_error) std::rethrow_exception(transfer.sink_error);
  if (outcome == CURLE_ABORTED_BY_CALLBACK)
    throw StoreError(transfer.cancelled.stop_requested() ? Fault::Cancelled : Fault::TimedOut,
                     "no answer in time");
  if (outcome != CURLE_OK) throw StoreError(Fault::Unreachable, curl_easy_strerror(outcome));
  if (status == 200) return true;
  const std::string code = error_code_in(transfer.error_body);
  // To someone who may not list the bucket, S3 denies access to what is not there.
  const bool is_absent = (status == 404 && code != "NoSuchBucket") ||
                         (status == 403 && (transfer.method == Method::Head || code == "AccessDenied"));
  if (is_absent && transfer.method != Method::Put) return false;
  const Fault kind = status == 507                    ? Fault::Full
                     : status >= 500                  ? Fault::Passing
                     : code == "AccessDenied"         ? Fault::Denied
                     : status == 401 || status == 403 ? Fault::Unauthenticated
                                                      : Fault::Other;
  throw StoreError(kind, "HTTP " + std::to_string(status) + (code.empty() ? "" : " " + code));
}

}  // namespace kiln
