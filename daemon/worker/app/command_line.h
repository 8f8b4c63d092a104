#pragma once

namespace CLI {
class App;
}

namespace kiln {

// Adds `worker`, which runs while `app` parses and then sets `exit_code`.
void add_worker_command(CLI::App& app, int& exit_code);

}  // namespace kiln
