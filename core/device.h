/* The interface to whatever runs a plan. cpu/ and gpu/ each give one constant Device. */
#pragma once

#include "core/base/progress.h"
#include "core/graph/plan.h"
#include "core/graph/probe.h"

typedef struct Device Device;
typedef struct Processor Processor; /* an open device; each device defines it for itself */
typedef struct Program Program;     /* a compiled plan; likewise */

/* The KV cache is a table of blocks in the device's memory. A block holds CACHE_BLOCK positions
 * of every layer of one plan, in an order that is the device's own. Positions not yet written
 * may hold anything. */
enum { CACHE_BLOCK = 32 };

static inline size_t cache_block_bytes(HeadShape shape, int layer_count, DataType type)
{
    size_t head_bytes = type_bytes(type, (size_t)shape.head_size);
    return head_bytes * CACHE_BLOCK * 2 * (size_t)shape.kv_heads * (size_t)layer_count;
}

/* Whatever changes between runs. Pointers are the host's unless marked. */
typedef struct {
    int samples;           /* tokens, at consecutive positions; or samples of a graph file */
    int outputs;           /* how many of the last samples pass OP_SELECT; may be 0 */
    int position;          /* of the first token */
    const int32_t *tokens; /* [samples], each a valid row of the embedding */
    const float *input;    /* the graph's input value, if it has one */
    float *output;         /* receives the graph's output value */
    void *const *blocks;   /* device addresses: blocks[p / CACHE_BLOCK] holds position p */
    void *workspace;       /* device memory of workspace_bytes(); one for each concurrent run */
    /* Asked between nodes or layers, on the calling thread; true ends the run. May be NULL. */
    bool (*cancelled)(void *context);
    void *cancel_context;
    int *reached; /* before it asks, a device may put there the node it has come to; may be NULL */
    Probe *probe; /* NULL costs nothing */
} Step;

typedef enum { RUN_DONE, RUN_CANCELLED, RUN_FAILED } RunResult;

typedef struct {
    int threads;     /* 0 for the physical cores that the process may use */
    const char *isa; /* the highest instruction set to use; NULL or "auto" for the best */
} DeviceOptions;

typedef struct {
    char description[96]; /* "cpu avx2 ×8" */
    int threads;
    size_t free_bytes;
    int best_batch; /* tokens in a prefill step */
} DeviceInfo;

struct Device {
    const char *name;    /* as in --device */
    bool copies_weights; /* else it reads them where they are mapped */

    Processor *(*open)(const DeviceOptions *options, Error *error);
    void (*close)(Processor *processor);
    DeviceInfo (*describe)(Processor *processor);

    /* Device memory, aligned to 64 bytes and not initialised. */
    void *(*alloc)(Processor *processor, size_t bytes, Error *error);
    void (*release)(Processor *processor, void *memory, size_t bytes);

    /* Whether it can run a node; fusion keeps a merge only if so. */
    bool (*accepts)(const Graph *graph, const Node *node);

    /* The arena and the device's scratch space for one run. Known before compiling. */
    size_t (*workspace_bytes)(Processor *processor, const Plan *plan);

    /* What compile takes for its copy of the weights, whose layout may differ from the file's.
     * Set only with copies_weights. */
    size_t (*weight_bytes)(const Plan *plan);

    /* Places the weights and picks the kernels. The plan must outlive the program. */
    Program *(*compile)(Processor *processor, const Plan *plan, const Progress *progress,
                        Error *error);
    void (*discard)(Program *program);

    /* The kernel that a node gets in a step of `samples` samples. */
    void (*name_kernel)(const Program *program, int node, int samples, char *name, size_t size);

    /* Allocates nothing. After a cancelled or failed run the step's positions are undefined. */
    RunResult (*run)(Program *program, const Step *step, Error *error);
};
