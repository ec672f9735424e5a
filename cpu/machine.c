/* What this processor offers: its instruction sets and its cores. */
#include "cpu/machine.h"

#include "core/base/file.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#define KERNELS(isa) ((Kernels){#isa, &quantised_##isa, &floats_##isa, &rows_##isa, NULL})

DECLARE_KERNELS(generic);

/* Each of these lists the sets that follow generic, worst first, and how many of them run. */
#if defined(__x86_64__)
DECLARE_KERNELS(avx2);
DECLARE_KERNELS(avx512bw);
DECLARE_KERNELS(avx512);

static int list_vector_sets(Kernels *sets)
{
    sets[0] = KERNELS(avx2);
    sets[1] = KERNELS(avx512bw);
    sets[2] = (Kernels){"avx512", &quantised_avx512, &floats_avx512bw, &rows_avx512bw, NULL};
    /* These also check that the system saves the wide registers. Whatever has AVX2 and FMA has
     * F16C. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return 0;
    if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512vl"))
        return 1;
    if (!__builtin_cpu_supports("avx512vnni"))
        return 2;
    if (__builtin_cpu_supports("avx512bf16"))
        sets[2].bf16 = &bf16_avx512;
    return 3;
}
#elif defined(__aarch64__)
DECLARE_KERNELS(neon);

static int list_vector_sets(Kernels *sets)
{
    sets[0] = KERNELS(neon);
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
}
#else
static int list_vector_sets(Kernels *sets)
{
    (void)sets;
    return 0;
}
#endif

bool machine_kernels(const char *cap, Kernels *kernels, Error *error)
{
    Kernels sets[5] = {KERNELS(generic)};
    int best = list_vector_sets(sets + 1);
    *kernels = sets[best];
    if (!cap || strcmp(cap, "auto") == 0)
        return true;
    for (int index = 0; sets[index].name; index++) {
        if (strcmp(sets[index].name, cap) == 0) {
            *kernels = sets[MIN(index, best)];
            return true;
        }
    }
    return error_set(error, "this kind of processor has no %s instructions; use --isa auto", cap);
}

/* cpu.max holds "QUOTA PERIOD", or "max PERIOD" for no limit. */
static int quota_cores(void)
{
    Buffer text = {0};
    Error ignored;
    long cores = CPU_SETSIZE;
    if (file_read("/sys/fs/cgroup/cpu.max", 64, &text, &ignored)) {
        char *rest = NULL;
        long quota = strtol(text.data, &rest, 10);
        long period = strtol(rest, NULL, 10);
        if (quota > 0 && period > 0)
            cores = MIN(cores, (quota + period - 1) / period);
    }
    buffer_free(&text);
    return (int)cores;
}

int machine_cores(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 1;
    /* A core is known by the first of its hardware threads. */
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        char path[96];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
                 cpu);
        long long first = cpu;
        file_read_number(path, "", &first);
        CPU_SET(first, &cores);
    }
    return MAX(1, MIN(CPU_COUNT(&cores), quota_cores()));
}
