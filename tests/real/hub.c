/* Real downloads: huggingface_hub uses what tellm stored, and tellm what it stored. */
#include "tests/support/real_model.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>

static void go_online(void)
{
    scratch_folder();
    unsetenv("HF_HUB_OFFLINE");
}

TestSuite(real_hub, .init = go_online);

static const char *output_of(Outcome outcome)
{
    cr_assert_eq(outcome.status, 0, "%s", outcome.errors);
    return outcome.output;
}

static const char *download_with_python(void)
{
    return output_of(run_shell("\"$PYTHON\" tests/tools/hub_download.py \"$1\"", REAL_REPOSITORY));
}

/* A second download would change a blob's inode or time, or add a blob. */
static const char *stored_weights(void)
{
    const char *listing = output_of(
        run_shell("find -L \"$1\"/models--*/blobs -type f -size +1M -printf '%f %i %T@\\n' | sort",
                  scratch_path(".cache/huggingface/hub")));
    cr_assert_str_not_empty(listing);
    return listing;
}

Test(real_hub, huggingface_hub_uses_what_tellm_stored)
{
    const char *folder = output_of(run_tellm(NULL, "pull", REAL_REPOSITORY));
    const char *before = stored_weights();
    setenv("HF_HUB_OFFLINE", "1", 1);
    cr_assert_str_eq(download_with_python(), folder);
    unsetenv("HF_HUB_OFFLINE");
    cr_assert_str_eq(download_with_python(), folder);
    cr_assert_str_eq(stored_weights(), before);
}

Test(real_hub, tellm_uses_what_huggingface_hub_stored)
{
    const char *folder = download_with_python();
    const char *before = stored_weights();
    setenv("HF_HUB_OFFLINE", "1", 1);
    assert_holds(output_of(run_tellm(NULL, "list")), REAL_REPOSITORY "    257 MiB  BF16");
    assert_holds(output_of(run_tellm(NULL, "-m", REAL_REPOSITORY, "--temp=0", "--max-tokens=12",
                                     "--threads=1", "-p", "What is the capital of France?")),
                 "Paris");
    unsetenv("HF_HUB_OFFLINE");
    cr_assert_str_eq(output_of(run_tellm(NULL, "pull", REAL_REPOSITORY)), folder);
    cr_assert_str_eq(stored_weights(), before);
}
