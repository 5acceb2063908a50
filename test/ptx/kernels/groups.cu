// Cooperative groups.
#include "common.cuh"
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/barrier>
#include <cuda/pipeline>

namespace cg = cooperative_groups;

KERNEL tiles(const unsigned* in, uint4* out) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  auto eight = cg::tiled_partition<8>(warp);
  unsigned value = in[globalIndex()];
  out[globalIndex()] = {cg::reduce(warp, value, cg::greater<unsigned>()) ^ cg::reduce(eight, value, cg::plus<unsigned>()),
                        cg::exclusive_scan(eight, value), eight.shfl_xor(value, 5) + eight.ballot(value & 1),
                        eight.match_any(value & 3) + eight.meta_group_rank() + cg::reduce(warp, int(value), cg::less<int>())};
}

KERNEL wideTiles(const int* in, int* out) {
  __shared__ cg::block_tile_memory<256> scratch;
  auto tile = cg::tiled_partition<128>(cg::this_thread_block(scratch));
  int value = in[globalIndex()] >> 12;
  int sum = cg::reduce(tile, value, cg::plus<int>());
  tile.sync();
  int other = tile.shfl(value, 77);
  out[globalIndex()] = sum + other + cg::inclusive_scan(tile, value);
}

KERNEL partitions(const unsigned* in, unsigned* out, unsigned* count) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  unsigned value = in[globalIndex()];
  auto peers = cg::labeled_partition(warp, value % 5);
  unsigned sum = cg::reduce(peers, value, cg::plus<unsigned>());
  out[globalIndex()] = sum + peers.thread_rank() + cg::binary_partition(warp, value & 8).size();
  if (value % 3 != 0) return;
  auto active = cg::coalesced_threads();
  if (active.thread_rank() == 0) atomicAdd(count, active.size());
}

KERNEL groupCopy(const int* in, int* out) {
  __shared__ int staged[100];
  auto block = cg::this_thread_block();
  cg::memcpy_async(block, staged, in, sizeof staged);
  cg::wait(block);
  out[threadIdx.x] = staged[99 - threadIdx.x];
}

KERNEL splitBarrier(const int* in, int* out) {
  __shared__ int cells[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, block.size());
  block.sync();
  cuda::memcpy_async(&cells[threadIdx.x], in + threadIdx.x, sizeof(int), barrier);
  barrier.arrive_and_wait();
  int value = cells[63 - threadIdx.x];
  auto token = barrier.arrive();
  value ^= threadIdx.x;
  barrier.wait(static_cast<decltype(token)&&>(token));
  cells[threadIdx.x] = value;
  barrier.arrive_and_wait();
  out[threadIdx.x] = cells[(threadIdx.x + 40) % 64];
}

KERNEL doubleBuffer(const int* in, int* out, int batches) {
  __shared__ int stages[2][32];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  int digest = 0;
  for (int used = 0, fetched = 0; used < batches; used++) {
    for (; fetched < batches && fetched < used + 2; fetched++) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, stages[fetched % 2], in + 32 * fetched, sizeof stages[0], pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    digest ^= stages[used % 2][31 - threadIdx.x] >> used;
    pipeline.consumer_release();
  }
  out[threadIdx.x] = digest;
}

KERNEL gridSync(unsigned* a, unsigned* b, int rounds) {
  auto grid = cg::this_grid();
  for (int round = 0; round < rounds; round++) {
    b[grid.thread_rank()] = a[grid.thread_rank()] * 3 + a[(grid.thread_rank() + 77) % grid.size()];
    grid.sync();
    unsigned* other = a;
    a = b, b = other;
  }
}
