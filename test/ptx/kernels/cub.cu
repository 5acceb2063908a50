// Block- and warp-level CUB.
#include "common.cuh"
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

struct Less {
  template <typename T> __device__ bool operator()(T a, T b) const { return a < b; }
};
struct Larger {
  template <typename T> __device__ T operator()(T a, T b) const { return a < b ? b : a; }
};

KERNEL cubReduce(const int* in, int* sums, double* largest, int valid) {
  using Sum = cub::BlockReduce<int, 128>;
  using Max = cub::BlockReduce<double, 128, cub::BLOCK_REDUCE_RAKING>;
  __shared__ Sum::TempStorage forSum;
  __shared__ Max::TempStorage forMax;
  int sum = Sum(forSum).Sum(in[globalIndex()] >> 8, valid);
  double top = Max(forMax).Reduce(double(in[globalIndex()]), Larger());
  if (threadIdx.x == 0) sums[blockIdx.x] = sum, largest[blockIdx.x] = top;
}

KERNEL cubScan(unsigned* data) {
  using Load = cub::BlockLoad<unsigned, 64, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<unsigned, 64>;
  using Store = cub::BlockStore<unsigned, 64, 4, cub::BLOCK_STORE_VECTORIZE>;
  __shared__ union {
    Load::TempStorage load;
    Scan::TempStorage scan;
    Store::TempStorage store;
  } storage;
  unsigned items[4];
  Load(storage.load).Load(data + blockIdx.x * 256, items);
  __syncthreads();
  Scan(storage.scan).ExclusiveSum(items, items);
  __syncthreads();
  Store(storage.store).Store(data + blockIdx.x * 256, items);
}

KERNEL cubRadixSort(float* keys, int* values) {
  using Sort = cub::BlockRadixSort<float, 64, 3, int>;
  __shared__ Sort::TempStorage storage;
  float own[3];
  int places[3];
  for (int i = 0; i < 3; i++) own[i] = keys[places[i] = threadIdx.x * 3 + i];
  Sort(storage).SortDescending(own, places);
  for (int i = 0; i < 3; i++) keys[threadIdx.x * 3 + i] = own[i], values[threadIdx.x * 3 + i] = places[i];
}

KERNEL cubMergeSort(long long* keys) {
  using Sort = cub::BlockMergeSort<long long, 64, 2>;
  __shared__ Sort::TempStorage storage;
  long long own[2];
  cub::LoadDirectBlocked(threadIdx.x, keys, own);
  Sort(storage).Sort(own, Less());
  cub::StoreDirectBlocked(threadIdx.x, keys, own);
}

KERNEL cubHistogram(const unsigned char* in, unsigned* bins) {
  using Histogram = cub::BlockHistogram<unsigned char, 64, 4, 256, cub::BLOCK_HISTO_SORT>;
  __shared__ Histogram::TempStorage storage;
  unsigned char own[4];
  cub::LoadDirectStriped<64>(threadIdx.x, in, own);
  Histogram(storage).Histogram(own, bins);
}

KERNEL cubWarp(const float* in, float* scanned, unsigned* segments) {
  using Scan = cub::WarpScan<float, 16>;
  using Reduce = cub::WarpReduce<unsigned>;
  __shared__ Scan::TempStorage forScan[4];
  __shared__ Reduce::TempStorage forReduce[2];
  int t = threadIdx.x;
  Scan(forScan[t / 16]).InclusiveSum(in[t], scanned[t]);
  bool isHead = t % 32 == 0 || in[t] > 0.5f;
  unsigned sum = Reduce(forReduce[t / 32]).HeadSegmentedSum(t, isHead);
  if (isHead) segments[t] = sum;
}
