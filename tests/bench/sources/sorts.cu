// A file whose time goes into CUB's device code, as in a library's sorting kernels.
#include <cub/device/device_segmented_sort.cuh>

int rows_per_batch() { return 64; }

template <typename Key>
cudaError_t sort_rows(void* scratch, size_t& scratch_size, const Key* keys, Key* sorted_keys,
                      const int* values, int* sorted_values, int count, int rows, const int* offsets,
                      bool descending) {
  using Sort = cub::DeviceSegmentedSort;
  return descending ? Sort::SortPairsDescending(scratch, scratch_size, keys, sorted_keys, values,
                                                sorted_values, count, rows, offsets, offsets + 1)
                    : Sort::SortPairs(scratch, scratch_size, keys, sorted_keys, values, sorted_values, count,
                                      rows, offsets, offsets + 1);
}

template cudaError_t sort_rows(void*, size_t&, const float*, float*, const int*, int*, int, int, const int*,
                               bool);
