#include "client/app/split.h"

#include <array>
#include <atomic>
#include <future>

#include "client/process/children.h"
#include "common/os/environment.h"
#include "common/os/machine_limits.h"

namespace kiln {
namespace {

// Puts them back for the compiler that runs if the parts cannot.
class WithoutClVariables {
 public:
  WithoutClVariables() {
    for (const char* name : kNames) set_own_variable(name, std::nullopt);
  }
  WithoutClVariables(const WithoutClVariables&) = delete;
  WithoutClVariables& operator=(const WithoutClVariables&) = delete;
  ~WithoutClVariables() {
    for (const char* name : kNames) set_own_variable(name, std::optional<std::string>(before_.find(name)));
  }

 private:
  static constexpr std::array kNames = {"CL", "_CL_"};
  const Environment before_ = Environment::of_this_process();
};

}  // namespace

int compile_parts(const CommandLine& compiler, const pb::Split& split) {
  const WithoutClVariables without;  // Their options are in the parts.
  children::watch_signals();
  std::vector<int> statuses(split.parts_size());
  std::atomic<int> next = 0;
  const auto compile_some = [&] {
    for (int index = next++; index < split.parts_size(); index = next++) {
      CommandLine line{own_executable(), {"kiln", compiler.program}, 2};
      const auto& arguments = split.parts(index).arguments();
      line.arguments.insert(line.arguments.end(), arguments.begin(), arguments.end());
      try {
        statuses[index] = children::run(line);
      } catch (const std::system_error&) {
        line.arguments.erase(line.arguments.begin());
        statuses[index] = children::run({compiler.program, line.arguments, 1});
      }
    }
  };
  std::vector<std::future<void>> lanes(
      std::min<size_t>(split.jobs() == 0 ? machine_limits().cores : split.jobs(), statuses.size()));
  for (std::future<void>& lane : lanes) lane = std::async(std::launch::async, compile_some);
  for (std::future<void>& lane : lanes) lane.get();
  const auto failure = std::ranges::find_if(statuses, [](int status) { return status != 0; });
  return failure == statuses.end() ? 0 : *failure;
}

}  // namespace kiln
