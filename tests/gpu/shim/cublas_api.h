/* The part of cuBLAS that gpu/ calls, emulated on the host. */
#pragma once

#include "cuda_runtime_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct BlasHandle *cublasHandle_t;
typedef enum {
    CUBLAS_STATUS_SUCCESS,
    CUBLAS_STATUS_ALLOC_FAILED,
    CUBLAS_STATUS_INVALID_VALUE
} cublasStatus_t;
typedef enum { CUBLAS_OP_N, CUBLAS_OP_T } cublasOperation_t;
typedef enum { CUBLAS_COMPUTE_32F } cublasComputeType_t;
typedef enum { CUBLAS_GEMM_DEFAULT } cublasGemmAlgo_t;

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle);
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle);
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream);
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t left_form,
                            cublasOperation_t right_form, int m, int n, int k, const void *alpha,
                            const void *left, cudaDataType left_type, int left_stride,
                            const void *right, cudaDataType right_type, int right_stride,
                            const void *beta, void *result, cudaDataType result_type,
                            int result_stride, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm);

#ifdef __cplusplus
}
#endif
