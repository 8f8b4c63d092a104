#include "daemon/worker/startup.h"

#include <fmt/core.h>

#include <filesystem>

#include "daemon/worker/action_root.h"
#include "daemon/worker/toolchain_search.h"

namespace kiln {
namespace {

constexpr std::string_view kFormat = "kiln worker 1\n";

void require_hidden(const std::string& path) {
  if (path.empty()) return;
  const std::string real_path = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  for (const std::string& shared : shared_system_paths()) {
    if (is_within(real_path, shared))
      throw std::runtime_error(fmt::format("actions can read {}, so {} has to move out of it", shared, path));
  }
}

void try_sandbox(const Bubblewrap& bubblewrap, Workspaces& workspaces) {
  const Workspaces::Lease workspace = workspaces.create();
  SandboxView view{.root = workspace->directory};
  for (const std::string& path : shared_system_paths()) {
    if (stamp_of(path)) view.mounts.push_back({path, path});
  }
  Sandbox sandbox(bubblewrap, view, {.arguments = {"true"}, .inputs_are_root = true}, 0);
  while (!sandbox.wait(std::chrono::seconds(1))) {
  }
  if (sandbox.exit_code() != 0) throw std::runtime_error(sandbox.standard_error());
}

}  // namespace

void require_hidden_from_actions(const WorkerOptions& options) {
  for (const std::string& path : {options.dir, options.tls_key, options.tokens, options.token_file})
    require_hidden(path);
}

Handle claim_worker_directory(const std::string& directory) {
  make_private_directory(directory);
  const std::string format_path = directory + "/format";
  const auto is_foreign = [](const DirectoryEntry& entry) {
    return entry.name != "lock" && entry.name != "lost+found" && !entry.name.starts_with('.');
  };
  // The worker deletes things here.
  if (!stamp_of(format_path) && std::ranges::any_of(list_directory(directory), is_foreign))
    throw std::runtime_error(directory + " is not empty, and is no worker's directory; choose another --dir");
  Handle lock = try_lock(directory + "/lock");
  if (!lock) throw std::runtime_error("another worker uses " + directory + "; choose another --dir");
  if (!stamp_of(format_path)) {
    AtomicFile file(format_path);
    file.write(kFormat);
    file.commit();
  }
  if (read_file(format_path, 4096) != kFormat)
    throw std::runtime_error(format_path +
                             " names a format that this worker does not know; choose another --dir");
  return lock;
}

Bubblewrap prove_sandbox(Workspaces& workspaces) {
  const std::optional<std::string> program = find_program("bwrap");
  if (!program) throw std::runtime_error("bwrap is not on PATH; install bubblewrap");
  if (!stamp_of("/proc/thread-self/children"))
    throw std::runtime_error("cannot watch the memory of actions: the kernel lacks CONFIG_PROC_CHILDREN");
  Sandbox::adopt_orphans();
  std::string why;
  for (const bool disables_user_namespaces : {true, false}) {
    try {
      Bubblewrap bubblewrap{*program, disables_user_namespaces};
      try_sandbox(bubblewrap, workspaces);
      return bubblewrap;
    } catch (const std::exception& error) {
      why = error.what();
    }
  }
  throw std::runtime_error(
      fmt::format("bubblewrap does not work here ({}); this user must be allowed to create user namespaces "
                  "and mount /proc",
                  why));
}

}  // namespace kiln
