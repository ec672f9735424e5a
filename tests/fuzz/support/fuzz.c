/* What every fuzz target shares. */
#include "tests/fuzz/support/fuzz.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);

static char folder[] = "/tmp/tellm-fuzz-XXXXXX";
static char path[PATH_MAX];

static void remove_folder(void)
{
    glob_t files;
    snprintf(path, sizeof path, "%s/*", folder);
    if (glob(path, 0, NULL, &files) == 0) {
        for (size_t i = 0; i < files.gl_pathc; i++)
            unlink(files.gl_pathv[i]);
        globfree(&files);
    }
    rmdir(folder);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count;
    (void)arguments;
    if (!mkdtemp(folder))
        abort();
    atexit(remove_folder);
    const char *seeds = getenv("FUZZ_SEEDS");
    if (seeds && fuzz_make_seeds)
        fuzz_make_seeds(seeds);
    return 0;
}

const char *fuzz_file(const char *name, const void *bytes, size_t length)
{
    snprintf(path, sizeof path, "%s/%s", folder, name);
    unlink(path); /* truncating a file makes some file systems flush it */
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, length, file) != length || fclose(file) != 0)
        abort();
    return path;
}
