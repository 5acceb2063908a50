// Reductions, scans, sorts and other work in which threads cooperate.
#include "common.cuh"

KERNEL reduceTree(const float* in, float* out, int n) {
  extern __shared__ float sums[];
  sums[threadIdx.x] = globalIndex() < n ? in[globalIndex()] : 0;
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

KERNEL reduceVolatile(const int* in, int* out) {
  __shared__ volatile int sums[64];
  int t = threadIdx.x;
  sums[t] = in[globalIndex()] >> 8;
  __syncthreads();
  if (t >= 32) return;
  for (int half = 32; half > 0; half /= 2) sums[t] += sums[t + half];
  if (t == 0) out[blockIdx.x] = sums[0];
}

KERNEL reduceShuffle(const int* in, unsigned long long* total) {
  long long sum = blockSum<long long>(in[globalIndex()]);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

__device__ unsigned blocksDone;

KERNEL reduceLastBlock(const double* in, volatile double* partial, double* total) {
  __shared__ bool isLast;
  double sum = blockSum(in[globalIndex()]);
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = sum;
    __threadfence();
    isLast = atomicInc(&blocksDone, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!isLast) return;
  sum = blockSum(threadIdx.x < gridDim.x ? partial[threadIdx.x] : 0.0);
  if (threadIdx.x == 0) *total = sum;
}

KERNEL argmax(const float* in, unsigned long long* best) {
  unsigned bits = __float_as_uint(in[globalIndex()]);
  unsigned ordered = bits >> 31 ? ~bits : bits | 0x80000000u;
  atomicMax(best, (unsigned long long)ordered << 32 | globalIndex());
}

KERNEL scanUpDown(unsigned* data) {
  __shared__ unsigned tree[256];
  int t = threadIdx.x;
  for (int i = t; i < 256; i += 128) tree[i] = data[blockIdx.x * 256 + i];
  for (int step = 1; step < 256; step *= 2) {
    __syncthreads();
    int right = (t + 1) * 2 * step - 1;
    if (right < 256) tree[right] += tree[right - step];
  }
  if (t == 0) tree[255] = 0;
  for (int step = 128; step > 0; step /= 2) {
    __syncthreads();
    int right = (t + 1) * 2 * step - 1;
    if (right >= 256) continue;
    unsigned left = tree[right - step];
    tree[right - step] = tree[right];
    tree[right] += left;
  }
  __syncthreads();
  for (int i = t; i < 256; i += 128) data[blockIdx.x * 256 + i] = tree[i];
}

// Each block waits for the running total of the block before it.
KERNEL scanChained(unsigned* data, volatile unsigned long long* totals) {
  unsigned value = data[globalIndex()];
  for (int distance = 1; distance < 32; distance *= 2) {
    unsigned below = __shfl_up_sync(FULL, value, distance);
    if (threadIdx.x >= distance) value += below;
  }
  unsigned long long before = 0;
  if (threadIdx.x == 31) {
    while (blockIdx.x > 0 && (before = totals[blockIdx.x - 1]) == 0) __nanosleep(20);
    totals[blockIdx.x] = 1ull << 32 | (unsigned(before) + value);
  }
  data[globalIndex()] = value + __shfl_sync(FULL, unsigned(before), 31);
}

KERNEL compact(const int* in, int* out, int* count) {
  __shared__ int kept[8];
  int value = in[threadIdx.x], warp = threadIdx.x / 32;
  unsigned votes = __ballot_sync(FULL, value % 3 == 0);
  if (threadIdx.x % 32 == 0) kept[warp] = __popc(votes);
  *count = __syncthreads_count(value % 3 == 0);
  int at = __popc(votes & ((1u << threadIdx.x % 32) - 1));
  for (int w = 0; w < warp; w++) at += kept[w];
  if (value % 3 == 0) out[at] = value;
}

KERNEL bitonicSort(float* data) {
  __shared__ float keys[256];
  unsigned t = threadIdx.x;
  keys[t] = data[globalIndex()];
  for (unsigned size = 2; size <= 256; size *= 2)
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      unsigned other = t ^ stride;
      if (other < t) continue;
      float a = keys[t], b = keys[other];
      if ((a > b) == ((t & size) == 0)) keys[t] = b, keys[other] = a;
    }
  __syncthreads();
  data[globalIndex()] = keys[t];
}

KERNEL oddEvenSort(short* data) {
  bool swapped;
  do {
    swapped = false;
    for (int phase = 0; phase < 2; phase++) {
      int i = 2 * threadIdx.x + phase;
      if (i + 1 < 2 * blockDim.x && data[i] > data[i + 1]) {
        short larger = data[i];
        data[i] = data[i + 1];
        data[i + 1] = larger;
        swapped = true;
      }
      __syncthreads();
    }
  } while (__syncthreads_or(swapped));
}

KERNEL insertionSort(signed char* data) {
  signed char own[24];
  data += globalIndex() * 24;
  for (int i = 0; i < 24; i++) {
    int j = i;
    for (; j > 0 && own[j - 1] > data[i]; j--) own[j] = own[j - 1];
    own[j] = data[i];
  }
  memcpy(data, own, sizeof own);
}

KERNEL histogram(const unsigned char* in, unsigned* bins, int n) {
  __shared__ unsigned own[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) own[i] = 0;
  __syncthreads();
  for (int i = globalIndex(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[in[i]], 1);
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += blockDim.x) atomicAdd(&bins[i], own[i]);
}

KERNEL histogramByMatch(const unsigned* in, int* counts, float* weights) {
  unsigned key = in[globalIndex()] % 11;
  if (key == 7) return;
  unsigned peers = __match_any_sync(__activemask(), key);
  if (threadIdx.x % 32 == __ffs(peers) - 1) atomicAdd(&counts[key], __popc(peers));
  atomicAdd(&weights[key], 0.25f);
}

KERNEL hashTable(const unsigned* in, unsigned* table, int* distinct) {
  unsigned key = in[globalIndex()] % 300 + 1;
  for (unsigned slot = key * 2654435761u >> 23;; slot = (slot + 1) % 512) {
    unsigned found = atomicCAS(&table[slot], 0, key);
    if (found == 0) atomicAdd(distinct, 1);
    if (found == 0 || found == key) return;
  }
}

KERNEL spinLock(int* lock, volatile int* total) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *total = *total + globalIndex();
  __threadfence();
  atomicExch(lock, 0);
}

// Each lane waits for the one above it, and the first block for the last.
KERNEL relay(volatile int* baton, int* order) {
  int turn = gridDim.x * blockDim.x - 1 - globalIndex();
  for (int tries = 0; *baton != turn; tries++)
    if (tries == 2000000) return;
  order[turn] = globalIndex();
  __threadfence();
  *baton = turn + 1;
}

KERNEL divergentWarp(const unsigned* in, unsigned* out) {
  unsigned value = in[globalIndex()], lane = threadIdx.x % 32;
  unsigned odd = __ballot_sync(FULL, value & 1);
  int same;
  if (value & 1) value = __shfl_sync(odd, value, __ffs(odd) - 1) + __any_sync(odd, value % 5 == 0);
  else value = __match_all_sync(~odd, (unsigned long long)(value & 1) << 40, &same) + __all_sync(~odd, value > 1000);
  __syncwarp();
  value ^= __shfl_down_sync(FULL, value, 3, 8) + __shfl_up_sync(FULL, value, 2, 16) * __shfl_sync(FULL, lane, 5, 4);
  if (lane >= 20) return;
  out[globalIndex()] = value + __ballot_sync(0xfffff, value & 4) + __uni_sync(0xfffff, value & 8);
}

KERNEL producerConsumer(int* out) {
  __shared__ int slot[32];
  int lane = threadIdx.x % 32;
  for (int round = 0; round < 5; round++) {
    if (threadIdx.x < 32) {
      slot[lane] = round * 100 + lane;
      asm volatile("bar.arrive 1, 64;\n bar.sync 2, 64;" ::: "memory");
    } else if (threadIdx.x < 64) {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      out[round * 32 + lane] = slot[31 - lane];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}
