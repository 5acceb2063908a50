// Softmax over each row of a matrix, with one block to a row. Sums are kept in single precision whatever T is.
#include <cuda_fp16.h>

// Combines one value from each of the block's threads, and gives every thread the result.
template <int Threads, class Combine>
__device__ float reduce(float value, Combine combine) {
  static_assert((Threads & (Threads - 1)) == 0, "the block size must be a power of two");
  __shared__ float partial[Threads];
  partial[threadIdx.x] = value;
  for (int step = Threads / 2; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + step]);
  }
  __syncthreads();
  return partial[0];
}

template <class T, int Threads>
__global__ void softmax(const T* input, T* output, int columns) {
  input += size_t(blockIdx.x) * columns;
  output += size_t(blockIdx.x) * columns;

  float largest = input[0];
  for (int i = threadIdx.x; i < columns; i += Threads) largest = fmaxf(largest, input[i]);
  largest = reduce<Threads>(largest, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += Threads) sum += expf(float(input[i]) - largest);
  sum = reduce<Threads>(sum, [](float a, float b) { return a + b; });

  for (int i = threadIdx.x; i < columns; i += Threads) output[i] = T(expf(float(input[i]) - largest) / sum);
}
