/* Kernels with faults planted in them, to show that the emulator notices. */
#include "gpu/kernels/common.cuh"
#include "tests/gpu/planted.h"

/* Reverses THREADS floats through shared memory. */
static __global__ void reverse(PlantedFault fault, const float *input, float *output)
{
    float *cells = (float *)shared_memory();
    float4 four = ((const float4 *)(input + (fault == MISALIGNED_LOAD)))[threadIdx.x / 4];
    cells[threadIdx.x] = threadIdx.x % 2   ? threadIdx.x % 4 == 1 ? four.y : four.w
                         : threadIdx.x % 4 ? four.z
                                           : four.x;
    if (fault != DROPPED_BARRIER && (fault != DIVERGENT_BARRIER || threadIdx.x < WARP))
        __syncthreads();
    int shift = fault == WRITE_PAST_THE_END ? 1 : fault == WRITE_BEFORE_THE_START ? -1 : 0;
    output[(int)threadIdx.x + shift] = cells[THREADS - 1 - threadIdx.x];
}

bool planted_kernel_is_right(PlantedFault fault)
{
    float values[THREADS + 4] = {};
    for (int index = 0; index < THREADS; index++)
        values[index] = index;
    cudaStream_t stream = NULL;
    float *input = NULL;
    float *output = NULL;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMalloc((void **)&input, sizeof values);
    cudaMalloc((void **)&output, THREADS * sizeof(float));
    cudaMemcpyAsync(input, values, sizeof values, cudaMemcpyHostToDevice, stream);
    launch(reverse, 1, THREADS, THREADS * sizeof(float), stream, fault, input, output);
    cudaMemcpyAsync(values, output, THREADS * sizeof(float), cudaMemcpyDeviceToHost, stream);
    bool right = true;
    for (int index = 0; index < THREADS; index++)
        right &= values[index] == THREADS - 1 - index;
    return right;
}
