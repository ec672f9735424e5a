/* The thread pool, and the count of cores that sizes it. */
#include "cpu/pool.h"
#include "cpu/machine.h"

#include <criterion/criterion.h>
#include <sched.h>
#include <stdatomic.h>

enum { MAX_ITEMS = 97 };

static Pool *create(int threads)
{
    Error error;
    Pool *pool = pool_create(threads, &error);
    cr_assert_not_null(pool, "%s", error.message);
    return pool;
}

static void count_item(void *context, int item, int thread)
{
    (void)thread;
    ((int *)context)[item]++;
}

Test(pool, every_item_runs_once_with_any_number_of_threads)
{
    for (int threads = 1; threads <= 9; threads += 4) {
        Pool *pool = create(threads);
        for (int job = 0; job < 3 * MAX_ITEMS; job++) {
            int counts[MAX_ITEMS] = {0};
            pool_run(pool, job % MAX_ITEMS, count_item, NULL, counts);
            for (int item = 0; item < MAX_ITEMS; item++)
                if (counts[item] != (item < job % MAX_ITEMS))
                    cr_assert_fail("item %d of job %d ran %d times", item, job, counts[item]);
        }
        pool_free(pool);
    }
}

/* Item 0 holds its thread until all the rest are done, its own share included. */
static void wait_for_the_rest(void *context, int item, int thread)
{
    (void)thread;
    atomic_int *done = context;
    while (item == 0 && atomic_load(done) < MAX_ITEMS - 1)
        sched_yield();
    atomic_fetch_add(done, 1);
}

Test(pool, others_take_over_the_share_of_a_stalled_thread)
{
    Pool *pool = create(3);
    atomic_int done = 0;
    pool_run(pool, MAX_ITEMS, wait_for_the_rest, NULL, &done);
    cr_assert_eq(atomic_load(&done), MAX_ITEMS);
    pool_free(pool);
}

Test(pool, one_caller_has_it_at_a_time)
{
    Pool *pool = create(2);
    cr_assert(pool_acquire(pool));
    cr_assert_not(pool_acquire(pool));
    pool_release(pool);
    cr_assert(pool_acquire(pool));
    pool_free(pool);
}

Test(pool, the_default_size_follows_the_allowed_cores)
{
    cpu_set_t allowed;
    cr_assert_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    cr_assert_leq(machine_cores(), CPU_COUNT(&allowed));
    CPU_ZERO(&allowed);
    CPU_SET(sched_getcpu(), &allowed);
    cr_assert_eq(sched_setaffinity(0, sizeof allowed, &allowed), 0);
    cr_assert_eq(machine_cores(), 1);
}
