// Exact top-k cosine search in two launches. `scan` scores every row and notes the best of each group of rows;
// `pick` then needs to look inside only the k best groups.
//
// The matrix is stored by groups of GROUP rows, and within a group by chunks of eight halves:
//
//   matrix[(group * chunks + chunk) * GROUP + row % GROUP]
//
// So a thread owns whole rows, and neighbouring threads still read neighbouring 16 bytes. Rows are padded with zeros
// to a multiple of IN_FLIGHT chunks. layout.ts has the same constants.
#include <cuda_fp16.h>

constexpr unsigned GROUP = 256;
constexpr unsigned IN_FLIGHT = 8;
constexpr unsigned MAX_K = 128;

// A score above its row's number, such that a larger key is a better hit: a higher score, then a lower row.
// No two rows have the same key, and 0 is below them all.
using Key = unsigned long long;

__device__ Key keyOf(float score, unsigned row) {
  unsigned bits = __float_as_uint(score);
  return (Key)(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | ~row;
}

__device__ unsigned rowOf(Key key) { return ~(unsigned)key; }

__device__ unsigned scoreBitsOf(Key key) {
  unsigned ordered = key >> 32;
  return ordered >> 31 ? ordered & 0x7fffffffu : ~ordered;
}

// ---- Loading

__device__ unsigned mix(unsigned x) {
  x = (x ^ x >> 16) * 0x85ebca6bu;
  x = (x ^ x >> 13) * 0xc2b2ae35u;
  return x ^ x >> 16;
}

// Row `first + blockIdx.x` of the seeded corpus, as `seededRow` in Corpus.ts gives it.
extern "C" __global__ void generate(__half* slice, unsigned first, unsigned dimensions, unsigned seed) {
  unsigned start = mix(mix(seed) + first + blockIdx.x);
  for (unsigned column = threadIdx.x; column < dimensions; column += blockDim.x) {
    int level = mix(start + column * 0x9e3779b9u) >> 21;
    slice[(size_t)blockIdx.x * dimensions + column] = __float2half((2 * level - 2047) / 2048.0f);
  }
}

// Moves `count` ordinary rows to their places in a zeroed matrix, and notes one over the length of each.
extern "C" __global__ void pack(const __half* slice, unsigned first, unsigned count, unsigned dimensions,
                                unsigned chunks, __half* matrix, float* scales) {
  unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  unsigned row = first + index;
  __half* target = matrix + ((size_t)(row / GROUP) * chunks * GROUP + row % GROUP) * 8;
  double squares = 0;
#pragma unroll 1
  for (unsigned column = 0; column < dimensions; column++) {
    __half element = slice[(size_t)index * dimensions + column];
    target[column / 8 * GROUP * 8 + column % 8] = element;
    double value = __half2float(element);
    squares += value * value;
  }
  scales[row] = 1.0f / sqrtf((float)squares);
}

// ---- Scoring

__device__ float2 widen(unsigned pair) { return __half22float2(*reinterpret_cast<__half2*>(&pair)); }

__device__ float addProducts(float sum, float2 a, float2 b, float4 query) {
  return fmaf(b.y, query.w, fmaf(b.x, query.z, fmaf(a.y, query.y, fmaf(a.x, query.x, sum))));
}

// A block scores one group against WIDTH queries, each thread taking ROWS rows so that it reuses what it reads of the
// queries. Blocks for further queries come next in the grid, and so find the group in the L2 cache. Every variant
// adds in the same order, so an answer does not depend on the batch that it was in.
template <unsigned WIDTH, unsigned ROWS>
__device__ void scan(const uint4* __restrict__ matrix, const float* __restrict__ scales, unsigned rows,
                     unsigned chunks, const float4* __restrict__ queries, unsigned count,
                     float* __restrict__ scores, Key* __restrict__ groupBests) {
  constexpr unsigned THREADS = GROUP / ROWS, STEP = IN_FLIGHT / ROWS;
  extern __shared__ float4 staged[];  // [2 * chunks][WIDTH]
  __shared__ Key warpBests[WIDTH][THREADS / 32];

  unsigned passes = (count + WIDTH - 1) / WIDTH, groups = gridDim.x / passes;
  unsigned group = blockIdx.x / passes, firstQuery = blockIdx.x % passes * WIDTH;
  unsigned firstRow = group * GROUP + threadIdx.x;

  for (unsigned i = threadIdx.x; i < 2 * chunks * WIDTH; i += THREADS) {
    staged[i] = queries[min(firstQuery + i % WIDTH, count - 1) * 2 * chunks + i / WIDTH];
  }
  float scale[ROWS];
#pragma unroll
  for (unsigned r = 0; r < ROWS; r++) scale[r] = scales[firstRow + r * THREADS];
  __syncthreads();

  float sums[WIDTH][ROWS] = {};
  const uint4* source = matrix + (size_t)group * chunks * GROUP + threadIdx.x;
#pragma unroll 1
  for (unsigned chunk = 0; chunk < chunks; chunk += STEP, source += STEP * GROUP) {
    uint4 loaded[STEP][ROWS];
#pragma unroll
    for (unsigned i = 0; i < IN_FLIGHT; i++) loaded[i / ROWS][i % ROWS] = source[i * THREADS];
#pragma unroll
    for (unsigned quad = 0; quad < 2 * STEP; quad++) {
#pragma unroll
      for (unsigned q = 0; q < WIDTH; q++) {
        float4 query = staged[(2 * chunk + quad) * WIDTH + q];
#pragma unroll
        for (unsigned r = 0; r < ROWS; r++) {
          uint4 bits = loaded[quad / 2][r];
          sums[q][r] =
              addProducts(sums[q][r], widen(quad % 2 ? bits.z : bits.x), widen(quad % 2 ? bits.w : bits.y), query);
        }
      }
    }
  }

#pragma unroll
  for (unsigned q = 0; q < WIDTH; q++) {
    if (firstQuery + q >= count) break;
    Key best = 0;
#pragma unroll
    for (unsigned r = 0; r < ROWS; r++) {
      unsigned row = firstRow + r * THREADS;
      float score = fmaf(sums[q][r], scale[r], 0.0f);  // Adding 0 turns -0 into 0, so that the two tie.
      scores[(size_t)(firstQuery + q) * groups * GROUP + row] = score;
      if (row < rows) best = max(best, keyOf(score, row));
    }
#pragma unroll
    for (unsigned lanes = 16; lanes > 0; lanes /= 2) best = max(best, __shfl_xor_sync(~0u, best, lanes));
    if (threadIdx.x % 32 == 0) warpBests[q][threadIdx.x / 32] = best;
  }
  __syncthreads();
  if (threadIdx.x < WIDTH && firstQuery + threadIdx.x < count) {
    Key best = 0;
    for (unsigned warp = 0; warp < THREADS / 32; warp++) best = max(best, warpBests[threadIdx.x][warp]);
    groupBests[(size_t)(firstQuery + threadIdx.x) * groups + group] = best;
  }
}

// The second bound lets the compiler spend registers on keeping all of a thread's loads in flight.
#define SCAN(WIDTH, ROWS, BLOCKS)                                                                              \
  extern "C" __global__ void __launch_bounds__(GROUP / ROWS, BLOCKS)                                           \
      scan##WIDTH(const uint4* __restrict__ matrix, const float* __restrict__ scales, unsigned rows,           \
                  unsigned chunks, const float4* __restrict__ queries, unsigned count, float* scores,          \
                  Key* groupBests) {                                                                           \
    scan<WIDTH, ROWS>(matrix, scales, rows, chunks, queries, count, scores, groupBests);                       \
  }

SCAN(1, 1, 4)
SCAN(4, 2, 5)
SCAN(8, 4, 8)

// ---- Selecting, by one block of GROUP threads for each query

constexpr unsigned PER_ROUND = 8;

struct Shortlist {
  Key keys[GROUP * (PER_ROUND + 1)];
  Key best[MAX_K];
  unsigned length;
};

// Cuts the list down to its k largest keys, which go in order to both `keys` and `best`. Gives how many there are.
__device__ unsigned shorten(Shortlist& list, unsigned k) {
  unsigned length = list.length, kept = min(length, k);
  for (unsigned i = threadIdx.x; i < length; i += GROUP) {
    Key key = list.keys[i];
    unsigned rank = 0;
#pragma unroll 8
    for (unsigned other = 0; other < length; other++) rank += list.keys[other] > key;
    if (rank < k) list.best[rank] = key;
  }
  __syncthreads();
  if (threadIdx.x < kept) list.keys[threadIdx.x] = list.best[threadIdx.x];
  if (threadIdx.x == 0) list.length = kept;
  __syncthreads();
  return kept;
}

// Leaves in `list.best` the k largest of keyAt(0) to keyAt(count - 1) that reach `floor`, and gives how many there
// are. A good floor makes it quick; any data at all gives the right answer.
template <typename KeyAt>
__device__ unsigned largest(Shortlist& list, unsigned count, unsigned k, Key floor, KeyAt keyAt) {
  __syncthreads();
  if (threadIdx.x == 0) list.length = 0;
  __syncthreads();
  for (unsigned start = 0; start < count; start += GROUP * PER_ROUND) {
    Key keys[PER_ROUND];
#pragma unroll
    for (unsigned i = 0; i < PER_ROUND; i++) keys[i] = keyAt(min(start + i * GROUP + threadIdx.x, count - 1));
    bool crowded = false;
#pragma unroll
    for (unsigned i = 0; i < PER_ROUND; i++) {
      if (start + i * GROUP + threadIdx.x >= count || keys[i] < floor) continue;
      unsigned slot = atomicAdd(&list.length, 1);
      list.keys[slot] = keys[i];
      crowded |= slot >= GROUP;
    }
    // Make room for the next round. That round's barrier keeps this read of `best` ahead of the next write.
    bool isLast = start + GROUP * PER_ROUND >= count;
    if (__syncthreads_or(crowded) && !isLast) floor = list.best[shorten(list, k) - 1];
  }
  return shorten(list, k);
}

// A key that the k largest all reach: the k-th largest among each thread's best.
template <typename KeyAt>
__device__ Key floorOf(Shortlist& list, unsigned count, unsigned k, KeyAt keyAt) {
  if (count <= GROUP) return 1;
  Key mine = 0;
  for (unsigned start = 0; start < count; start += GROUP * PER_ROUND) {
#pragma unroll
    for (unsigned i = 0; i < PER_ROUND; i++) {
      unsigned index = start + i * GROUP + threadIdx.x;
      mine = max(mine, keyAt(index < count ? index : threadIdx.x));
    }
  }
  list.keys[threadIdx.x] = mine;
  if (threadIdx.x == 0) list.length = GROUP;
  __syncthreads();
  shorten(list, k);
  return list.best[k - 1];
}

// Writes each query's hits as (row, bits of the score), best first. k is at most `rows` and at most MAX_K.
extern "C" __global__ void __launch_bounds__(GROUP)
    pick(const float* __restrict__ scores, const Key* __restrict__ groupBests, unsigned rows, unsigned k, uint2* hits) {
  __shared__ Shortlist list;
  __shared__ unsigned chosen[MAX_K];
  unsigned groups = (rows + GROUP - 1) / GROUP;
  scores += (size_t)blockIdx.x * groups * GROUP;
  groupBests += (size_t)blockIdx.x * groups;

  // A row outside the k best groups is beaten by the best of each of them.
  auto groupAt = [&](unsigned group) { return groupBests[group]; };
  unsigned found = largest(list, groups, k, floorOf(list, groups, k, groupAt), groupAt);
  if (threadIdx.x < found) chosen[threadIdx.x] = rowOf(list.best[threadIdx.x]) / GROUP;
  __syncthreads();

  auto rowAt = [&](unsigned i) {
    unsigned row = chosen[i / GROUP] * GROUP + i % GROUP;
    Key key = keyOf(scores[row], row);
    return row < rows ? key : 0;
  };
  largest(list, found * GROUP, k, found == k ? list.best[k - 1] : floorOf(list, found * GROUP, k, rowAt), rowAt);
  if (threadIdx.x < k) {
    Key key = list.best[threadIdx.x];
    hits[blockIdx.x * k + threadIdx.x] = make_uint2(rowOf(key), scoreBitsOf(key));
  }
}

// ---- The benchmark's yardstick: reads GROUP * IN_FLIGHT chunks a block, and does next to nothing with them.

extern "C" __global__ void __launch_bounds__(GROUP, 4) readAll(const uint4* __restrict__ matrix, unsigned* sink) {
  const uint4* source = matrix + (size_t)blockIdx.x * GROUP * IN_FLIGHT + threadIdx.x;
  unsigned any = 0;
#pragma unroll
  for (unsigned i = 0; i < IN_FLIGHT; i++) {
    uint4 bits = source[i * GROUP];
    any |= (bits.x ^ bits.y) + (bits.z ^ bits.w);
  }
  if (any == 1) *sink = any;
}
