/* Loading cuBLAS. */
#include "gpu/card.h"

#include <dlfcn.h>
#include <stdio.h>

/* The library stays loaded: unloading it while the runtime lives is not safe. */
static void *load_library(Error *error)
{
    char path[1024];
    int folder = snprintf(path, sizeof path, "%s/", CUDA_LIBRARY_FOLDER);
    snprintf(path + folder, sizeof path - (size_t)folder, "libcublas.so.%d", CUDART_VERSION / 1000);
    void *library = dlopen(path + folder, RTLD_NOW);
    if (!library)
        library = dlopen(path, RTLD_NOW);
    if (!library)
        error_format(error,
                     "%s was not found; install cuBLAS, or name its folder in LD_LIBRARY_PATH",
                     path + folder);
    return library;
}

bool blas_open(Processor *card, Error *error)
{
    Blas *blas = &card->blas;
    void *library = load_library(error);
    if (!library)
        return false;
    blas->create = dlsym(library, "cublasCreate_v2");
    blas->destroy = dlsym(library, "cublasDestroy_v2");
    blas->set_stream = dlsym(library, "cublasSetStream_v2");
    blas->multiply = dlsym(library, "cublasGemmEx");
    if (!blas->create || !blas->destroy || !blas->set_stream || !blas->multiply)
        return error_set(error, "the installed cuBLAS lacks a function that tellm needs");
    if (BLAS_CHECKED(card, blas->create(&blas->handle)))
        BLAS_CHECKED(card, blas->set_stream(blas->handle, card->stream));
    return card_report(card, error);
}

void blas_close(Processor *card)
{
    if (card->blas.handle)
        BLAS_CHECKED(card, card->blas.destroy(card->blas.handle));
}
