// One executable plays every program, chosen by its own file name. These are models of documented and
// reported behaviour, not Microsoft's or NVIDIA's programs. Variables that steer them:
//
//   CL_STANDIN_LOG=FILE    every program appends a line of JSON for each run
//   CL_STANDIN_DELAY_MS=N  cl and clang-cl sleep after compiling; cl keeps its hold on the PDB
//   CL_STANDIN_NO_PDB=1    cl fails with C1090 whenever it needs a PDB
//   CL_STANDIN_OLD=1       cl does not know /sourceDependencies
//   NVCC_STANDIN_RES=1     nvcc gives cl its options in .res files
//   NVCC_STANDIN_ODD=1     nvcc's plan has a step that no real plan has

#include <exception>

#include "programs.h"
#include "system.h"

int main() {
  using namespace standin;
  const std::string name = lower(stem(own_path()));
  try {
    if (name == "cl") return cl_main();
    if (name == "clang-cl") return clang_cl_main();
    if (name == "nvcc") return nvcc_main();
    return cuda_tool_main(name);
  } catch (const std::exception& error) {
    const bool is_nvcc = name == "nvcc";
    print_line(Stream::kError, concat(name, is_nvcc ? " fatal   : " : " : ", error.what()));
    return is_nvcc ? 1 : 2;
  }
}
