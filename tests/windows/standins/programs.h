// The programs that this executable plays. Each returns its exit status.
#pragma once

#include <string>

namespace standin {

int cl_main();
int clang_cl_main();
int nvcc_main();
// cudafe++, cicc, ptxas, fatbinary, and oddtool, which does nothing.
int cuda_tool_main(const std::string& name);

}  // namespace standin
