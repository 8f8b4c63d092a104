#pragma once

#include "common/os/process.h"
#include "common/protocol/stamp_message.h"
#include "proto/local.pb.h"
#include "tests/fakes/scratch.h"

namespace kiln {

// `gcc -c a.c` in a directory of its own, with a trace that the test writes. No compiler runs.
class MadeUpCompile : public ScratchTest {
 protected:
  void SetUp() override {
    ScratchTest::SetUp();
    put("a.c", "int a;");
    pb::Command& command = *report_.mutable_command();
    command.set_compiler("/made/up/gcc");
    for (const char* word : {"-c", "a.c"}) command.add_arguments(word);
    command.set_directory(root_);
    command.set_access_rights(own_access_rights());
    driver_ = start("/made/up/gcc");
    front_end_ = start("/made/up/cc1");
    read(front_end_, "a.c");
    touch(driver_, "a.o").set_written(true);
    put("a.o", "an object");
  }

  pb::Command& command() { return *report_.mutable_command(); }
  std::string path_of(const std::string& name) const { return absolute_path(root_, name); }

  uint32_t start(const std::string& executable, const Strings& arguments = {}) {
    pb::Program& program = *report_.mutable_trace()->add_programs();
    program.set_name(std::string(base_name(executable)));
    program.set_executable(executable);
    program.mutable_arguments()->Add(arguments.begin(), arguments.end());
    return report_.trace().programs_size() - 1;
  }

  uint32_t start_script(const std::string& name, const std::string& text) {
    put(name, text);
    const uint32_t shell = start("/made/up/dash");
    report_.mutable_trace()->mutable_programs(static_cast<int>(shell))->set_is_script(true);
    read(shell, name);
    return shell;
  }

  // A look at the path as it is now.
  pb::Access& touch(uint32_t program, const std::string& name) {
    pb::Access& access = *report_.mutable_trace()->add_accesses();
    access.set_path(path_of(name));
    access.add_programs(program);
    if (const std::optional<FileStat> stamp = stat_file(access.path()))
      *access.mutable_stamp() = to_message(*stamp);
    report_.mutable_trace()->set_started_ns(wall_clock_ns() + kSecondNs);
    return access;
  }

  pb::Access& read(uint32_t program, const std::string& name) {
    pb::Access& access = touch(program, name);
    const bool is_directory = first_stamp(access).value_or(FileStat{}).is_directory();
    access.set_listed(is_directory);
    access.set_read(!is_directory);
    access.add_readers(program);
    return access;
  }

  void set_variable(const std::string& name, const std::optional<std::string>& value) {
    auto& environment = *command().mutable_environment();
    const auto old = std::ranges::find_if(
        environment, [&](const std::string& text) { return text.starts_with(name + '='); });
    if (old != environment.end()) environment.erase(old);
    if (value) *environment.Add() = name + '=' + *value;
  }

  pb::Report report_;
  uint32_t driver_ = 0;
  uint32_t front_end_ = 0;
};

}  // namespace kiln
