// Fills a cache through its daemon with made-up compiles, each with a header and an object of its own.

#include <filesystem>
#include <fstream>
#include <iostream>

#include "common/protocol/daemon_client.h"
#include "common/protocol/stamp_message.h"

namespace kiln {
namespace {

void add_access(pb::Trace& trace, const std::string& path, bool is_output) {
  pb::Access& access = *trace.add_accesses();
  access.set_path(path);
  access.add_programs(0);
  access.set_written(is_output);
  access.set_read(!is_output);
  if (!is_output) *access.mutable_stamp() = to_message(*stat_file(path));
}

void fill(const std::string& directory, int count) {
  const Settings settings = load_settings(Environment::of_this_process(), directory);
  const DaemonClient daemon(settings);
  const auto header = [&](int number) { return directory + "/h" + std::to_string(number) + ".h"; };
  std::filesystem::create_directories(directory);
  std::ofstream(directory + "/fill.c") << "int filler;\n";
  for (int number = 0; number < count; ++number)
    std::ofstream(header(number)) << "#include <n" << number << ">\n";

  for (int number = 0; number < count; ++number) {
    pb::Request lookup;
    pb::Command& command = *lookup.mutable_lookup()->mutable_command();
    command.set_compiler("/usr/bin/gcc");
    command.set_directory(directory);
    for (const std::string& argument : Strings{"-c", "fill.c", "-include", header(number)}) {
      command.add_arguments(argument);
    }
    pb::Request request;
    pb::Report& report = *request.mutable_report();
    *report.mutable_miss() = daemon.ask(lookup, 10 * kSecondNs).miss();
    *report.mutable_command() = command;
    std::filesystem::remove(directory + "/fill.o");
    std::ofstream(directory + "/fill.o") << "object " << number;
    pb::Trace& trace = *report.mutable_trace();
    trace.set_started_ns(wall_clock_ns());
    trace.add_programs()->set_name("cc1");
    add_access(trace, directory + "/fill.c", false);
    add_access(trace, header(number), false);
    add_access(trace, directory + "/fill.o", true);
    const std::string note = daemon.ask(request, 10 * kSecondNs).note();
    if (note != "stored") throw std::runtime_error(note);
  }
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("usage: fill_cache SCRATCH_DIRECTORY COUNT");
    kiln::fill(std::filesystem::absolute(argv[1]), std::stoi(argv[2]));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
