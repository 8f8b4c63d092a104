#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace kiln {

// A test with a directory of its own.
class ScratchTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  std::string put(const std::string& name, const std::string& contents) const {
    const std::filesystem::path path = root_ + '/' + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << contents;
    return path;
  }

  std::string root_ = testing::TempDir() + "kiln-test-XXXXXX";
};

}  // namespace kiln
