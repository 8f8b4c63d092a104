#include "daemon/web/http_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <openssl/ssl.h>

#include <atomic>
#include <stdexcept>
#include <thread>

#include "daemon/web/sockets.h"

namespace kiln {
namespace {

constexpr int kMaxHeaderBytes = 16 << 10;
constexpr int kIdleSeconds = 20;
// libevent can be woken from another thread only with a further library, so the loop looks for itself.
constexpr timeval kStopCheck{0, 200'000};

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

Owned<SSL_CTX> tls_context(const HttpEndpoint& endpoint) {
  if (endpoint.tls_cert.empty()) return {nullptr, SSL_CTX_free};
  Owned<SSL_CTX> owned(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const context = owned.get();
  if (context == nullptr) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(context, endpoint.tls_cert.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context, endpoint.tls_key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    throw std::runtime_error(endpoint.tls_cert + " and " + endpoint.tls_key +
                             " are not a certificate and its unencrypted key");
  }
  if (endpoint.tls_ca.empty()) return owned;
  if (SSL_CTX_load_verify_locations(context, endpoint.tls_ca.c_str(), nullptr) != 1)
    throw std::runtime_error(endpoint.tls_ca + " holds no certificate in PEM form");
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Without this, a browser that resumes a session is refused.
  constexpr unsigned char kSessions[] = "kiln";
  SSL_CTX_set_session_id_context(context, kSessions, sizeof kSessions);
  return owned;
}

bufferevent* accept_tls(event_base* loop, void* context) {
  SSL* const session = SSL_new(static_cast<SSL_CTX*>(context));
  if (session == nullptr) return nullptr;
  return bufferevent_openssl_socket_new(loop, -1, session, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
}

event_base* new_loop() {
  start_sockets();
  event_set_log_callback([](int, const char*) {});
  return event_base_new();
}

}  // namespace

struct HttpServer::State {
  Handler handler;
  Owned<SSL_CTX> tls;
  Owned<event_base> loop{new_loop(), event_base_free};
  Owned<evhttp> http{nullptr, evhttp_free};
  Owned<event> stop_check{nullptr, event_free};
  std::string url;
  std::atomic<bool> is_stopping = false;
  std::thread thread;

  HttpResponse answer(evhttp_request* request) const {
    // If accept_tls() fails, libevent goes on without TLS.
    bufferevent* const stream = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    if (tls && bufferevent_openssl_get_ssl(stream) == nullptr) return {HTTP_SERVUNAVAIL};
    const char* const path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const auto header = [request](const char* name) -> std::string {
      const char* const value = evhttp_find_header(evhttp_request_get_input_headers(request), name);
      return value == nullptr ? "" : value;
    };
    try {
      return handler({path == nullptr ? "" : path, header});
    } catch (const std::exception&) {
      return {HTTP_INTERNAL};
    }
  }

  static void on_request(evhttp_request* request, void* state) {
    const HttpResponse response = static_cast<State*>(state)->answer(request);
    for (const auto& [name, value] : response.headers)
      evhttp_add_header(evhttp_request_get_output_headers(request), name, value.c_str());
    evbuffer_add(evhttp_request_get_output_buffer(request), response.body.data(), response.body.size());
    evhttp_send_reply(request, response.status, nullptr, nullptr);
  }

  static void on_stop_check(evutil_socket_t, short, void* opaque) {
    const State& state = *static_cast<State*>(opaque);
    if (state.is_stopping) event_base_loopbreak(state.loop.get());
  }
};

HttpServer::HttpServer(const HttpEndpoint& endpoint, Handler handler)
    : state_(new State{std::move(handler), tls_context(endpoint)}) {
  event_base* const loop = state_->loop.get();
  if (loop == nullptr) throw std::runtime_error("cannot start an event loop");
  state_->http.reset(evhttp_new(loop));
  state_->stop_check.reset(event_new(loop, -1, EV_PERSIST, State::on_stop_check, state_.get()));
  if (!state_->http || !state_->stop_check) throw std::bad_alloc();
  evhttp* const http = state_->http.get();
  evhttp_set_allowed_methods(http, EVHTTP_REQ_GET);
  evhttp_set_max_headers_size(http, kMaxHeaderBytes);
  evhttp_set_max_body_size(http, 0);
  evhttp_set_timeout(http, kIdleSeconds);
  evhttp_set_gencb(http, State::on_request, state_.get());
  if (state_->tls) evhttp_set_bevcb(http, accept_tls, state_->tls.get());

  const std::string& host = endpoint.host;
  const std::string bare = host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
  evhttp_bound_socket* const bound = evhttp_bind_socket_with_handle(http, bare.c_str(), endpoint.port);
  if (bound == nullptr)
    throw std::runtime_error("cannot serve HTTP on " + host + ':' + std::to_string(endpoint.port));
  state_->url = (state_->tls ? "https://" : "http://") + host + ':' +
                std::to_string(port_of_socket(evhttp_bound_socket_get_fd(bound))) + '/';
  event_add(state_->stop_check.get(), &kStopCheck);
  state_->thread = std::thread(event_base_dispatch, loop);
}

HttpServer::~HttpServer() {
  state_->is_stopping = true;
  state_->thread.join();
}

const std::string& HttpServer::url() const { return state_->url; }

}  // namespace kiln
