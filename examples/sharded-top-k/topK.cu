// The k rows whose dot product with a query is largest. topK.ts has the same BLOCK.
constexpr unsigned BLOCK = 64;

// A score above its row's number, such that a larger key is a better hit: a higher score, then a lower row.
// No two rows have the same key, and 0 is below them all.
using Key = unsigned long long;

// `matrix` holds the rows from `firstRow` on, so a key names a row of the whole matrix, and not of this shard.
extern "C" __global__ void score(const float* matrix, unsigned firstRow, unsigned rows, const float* query,
                                 unsigned dimensions, Key* keys) {
  unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (unsigned column = 0; column < dimensions; column++) sum += matrix[(size_t)row * dimensions + column] * query[column];
  unsigned bits = __float_as_uint(sum);
  unsigned ordered = bits >> 31 ? ~bits : bits | 0x80000000u;
  keys[row] = (Key)ordered << 32 | ~(firstRow + row);
}

// Each block writes the k largest of its `span` keys, largest first, and zeros if it has fewer.
extern "C" __global__ void keepBest(const Key* keys, unsigned count, unsigned span, unsigned k, Key* best) {
  __shared__ Key candidates[BLOCK];
  unsigned start = blockIdx.x * span;
  unsigned end = min(count, start + span);
  Key previous = ~0ull;
  for (unsigned place = 0; place < k; place++) {
    Key largest = 0;
    for (unsigned index = start + threadIdx.x; index < end; index += BLOCK) {
      if (keys[index] < previous) largest = max(largest, keys[index]);
    }
    candidates[threadIdx.x] = largest;
    __syncthreads();
    for (unsigned thread = 0; thread < BLOCK; thread++) largest = max(largest, candidates[thread]);
    __syncthreads();
    if (threadIdx.x == 0) best[blockIdx.x * k + place] = largest;
    previous = largest;
  }
}
