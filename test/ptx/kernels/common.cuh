#pragma once
#include <cstdint>

#define KERNEL extern "C" __global__ void

constexpr unsigned FULL = 0xffffffffu;

__device__ inline int globalIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <typename T> __device__ T warpSum(T value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(FULL, value, distance);
  return value;
}

// Every thread gets the sum. The block is a whole number of warps.
template <typename T> __device__ T blockSum(T value) {
  __shared__ T partial[32];
  value = warpSum(value);
  __syncthreads();
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  return warpSum(threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : T(0));
}
